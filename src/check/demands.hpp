#pragma once

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/support/setting.hpp"

namespace linksurvey::check {

/// The versions and the wiring that a [[class]] table demands. Throws InputError.
std::vector<Demand> read_demands(const Setting& table);

/// Adds the checks of one demand. A VBIOS or a GPU model gets one for each GPU that worked to the end of the
/// run. Any other demand gets one for the node, unless no GPU worked.
void check_demand(const results::RunMetrics& run, const Demand& demand, std::vector<Check>& checks);

}  // namespace linksurvey::check
