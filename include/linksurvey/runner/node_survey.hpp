#pragma once

#include <functional>

#include "linksurvey/measure/plan.hpp"
#include "linksurvey/runner/discovery.hpp"

namespace linksurvey::runner {

/// What `survey_node` is to do on one node.
struct NodeTask {
  NodeRecord identity;
  measure::Settings settings;
  Collisions collisions = Collisions::allow;

  // Each of the callbacks below may be empty.

  /// Gets the results so far, after every round and whenever else they should reach the part file.
  std::function<void(const NodeResult&)> save;
  /// Is called once the GPUs have their ranks, and before they are inspected.
  std::function<void(const std::vector<int>& member_of_gpu)> on_assigned;
  /// Is called before every round and every pause, so it may get the same step several times.
  std::function<void(const measure::Plan&, std::size_t step)> on_step;
  std::function<void(GpuPosition gpu)> on_rank_died;
  /// Returns the indexes of the rows to measure again straight after the plan.
  std::function<std::vector<std::size_t>(const NodeResult&)> standouts;
  /// Returns the indexes of the rows that are still low, to measure again after a pause.
  std::function<std::vector<std::size_t>(const NodeResult&)> retests;
};

/// Takes one node through its plan. If GPUs or ranks fail, it returns what was measured up to then.
NodeResult survey_node(RankGroup& ranks, const measure::Inventory& inventory, const NodeTask& task);

/// Returns a new id for one invocation, from the time in UTC and a random part: "20270131T093000Z-5f3a09c1".
std::string new_run_id();

}  // namespace linksurvey::runner
