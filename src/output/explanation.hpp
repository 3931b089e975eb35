#pragma once

#include <string>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::output {

/// Sentences on why a node's figures are what they are: shared uplinks, what holds the node's total, the
/// size sweep and the soak. They explain and do not judge.
std::vector<std::string> explain_figures(const NodeResult& node);

}  // namespace linksurvey::output
