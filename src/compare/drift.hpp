#pragma once

#include <vector>

#include "linksurvey/compare/trend.hpp"

namespace linksurvey::compare {

/// The nodes of one group in one job.
using JobMembers = std::vector<const results::JobRuns*>;

/// `jobs` are oldest first. A job of fewer than `least_nodes` nodes does not tell how the whole group stands.
std::vector<GpuDrift> find_drifts(const std::vector<JobMembers>& jobs, std::size_t least_nodes);

}  // namespace linksurvey::compare
