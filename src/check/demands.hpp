#pragma once

#include "linksurvey/check/criteria.hpp"
#include "linksurvey/support/setting.hpp"

namespace linksurvey::check {

/// The versions and the wiring that a [[class]] table demands. Throws InputError.
std::vector<Demand> read_demands(const Setting& table);

/// Adds a check of the demand for the node, or one for each GPU that answered.
void check_demand(const results::RunMetrics& run, const Demand& demand, std::vector<Check>& checks);

}  // namespace linksurvey::check
