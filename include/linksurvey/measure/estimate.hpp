#pragma once

#include <string>
#include <vector>

#include "linksurvey/measure/plan.hpp"

namespace linksurvey::measure {

/// A stage is a series of consecutive steps with the same `stage_name`.
struct StageEstimate {
  std::string name;
  int steps = 0;
  double seconds = 0;
};

/// Estimates how long each stage of the plan takes on that node. The first entry is the program's start-up
/// and exit. Steps that no GPU can run are left out.
std::vector<StageEstimate> estimate_stages(const Plan& plan, const NodeResult& node);

}  // namespace linksurvey::measure
