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

/// Finds the GPUs that have become slower over these jobs, which are oldest first. A job of fewer than
/// `least_nodes` nodes is too small to show whether the whole group has changed.
DriftSearch find_drifts(const std::vector<NodesOfJob>& jobs, std::size_t least_nodes);

}  // namespace linksurvey::compare
