#pragma once

#include "linksurvey/results/result_set.hpp"

namespace linksurvey::results {

/// Oldest first, with the furthest copy of each run. The order of `runs` does not matter.
std::vector<Job> jobs_in_order(const std::vector<RunMetrics>& runs);

}  // namespace linksurvey::results
