#pragma once

#include "troubles.hpp"

namespace linksurvey::diagnose {

/// Fits the advice of all findings so far to the node: to its class, to the form of its GPUs, and to a guest.
void fit_advice(Troubles& troubles);

/// "the driver changed from 550 to 570". Empty where no version did.
std::string changes_between(const check::Peers& before, const check::Peers& now);

/// The class as it was when that rate was at its best, if that was before now. Otherwise null.
const check::Peers* class_at_its_best(const check::NodeTable& table, const check::Check& rate);

}  // namespace linksurvey::diagnose
