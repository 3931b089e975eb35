#pragma once

#include "troubles.hpp"

namespace linksurvey::diagnose {

/// Guesses whether the node's GPUs are cards, SXM modules or Grace modules. The driver does not say, so this
/// goes by the host link and the model's name.
Mounting mounting_of(const results::RunMetrics& run);

/// Replaces the advice of the reported findings where it would be useless: where most of the class or another
/// GPU has the same fault, in a virtual machine, and in confidential mode.
///
/// A finding on a low rate is also marked `class_wide` if its class is as slow, and gets the host settings in
/// which the node differs from its class.
void fit_advice(Troubles& troubles);

/// Lists the versions and host settings of a class that differ between two times, as in "the driver changed
/// from 550 to 570". It is empty if none differs. A value that is unknown at either time is left out.
std::string changes_between(const check::Peers& before, const check::Peers& now);

}  // namespace linksurvey::diagnose
