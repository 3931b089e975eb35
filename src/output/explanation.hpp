#pragma once

#include <string>
#include <vector>

#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::output {

/// Returns sentences on why a node's rates are what they are: shared uplinks, what limits the node's total,
/// other loads, the latency, the size sweep and the soak. They explain and do not judge.
std::vector<std::string> explain_rates(const results::RunMetrics& run, const diagnose::NodeVerdict& verdict);

}  // namespace linksurvey::output
