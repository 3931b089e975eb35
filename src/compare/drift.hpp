#pragma once

#include <vector>

#include "linksurvey/compare/trend.hpp"

namespace linksurvey::compare {

/// The nodes of one group in one job.
using NodesOfJob = std::vector<const results::JobRuns*>;

struct DriftSearch {
  std::vector<GpuDrift> drifts;  ///< The largest loss first
  std::size_t cards_tested = 0;  ///< How many cards were measured in enough jobs to be tested
};

/// Finds the GPUs of one group that have lost more than the group has over these jobs, which are oldest
/// first. It finds none in fewer than `least_jobs_for_drift` jobs. In a job of fewer than `least_nodes`
/// nodes, the group is taken to be unchanged, so any loss there counts against the cards.
DriftSearch find_drifts(const std::vector<NodesOfJob>& jobs, std::size_t least_nodes);

}  // namespace linksurvey::compare
