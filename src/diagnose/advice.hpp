#pragma once

#include "troubles.hpp"

namespace linksurvey::diagnose {

/// Guesses whether the node's GPUs are cards, SXM modules or Grace modules. The driver does not say, so this
/// goes by the host link and the model's name.
Mounting mounting_of(const results::RunMetrics& run);

/// Adapts the catalog's advice in each reported finding to this node:
/// - It replaces advice that would be useless, because another GPU or most of the class has the same fault,
///   or because the node is a virtual machine or in confidential mode.
/// - It marks a finding on a low rate as `class_wide` if the class is as slow.
/// - To the suspects for a low rate, it adds the host settings in which the node differs from its class.
void fit_advice(Troubles& troubles);

/// Lists the versions and host settings of a class that differ between two times, as in "the driver changed
/// from 550 to 570". It is empty if none differs. A value that is unknown at either time is left out.
std::string changes_between(const check::Peers& before, const check::Peers& now);

}  // namespace linksurvey::diagnose
