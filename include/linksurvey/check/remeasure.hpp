#pragma once

#include "linksurvey/check/criteria.hpp"

// What a run in progress measures again. Both functions give indexes into the result's measurements, and
// `criteria` may be null.

namespace linksurvey::check {

/// The rows to measure again straight away: those that stand out from the node's like parts or from related
/// rates. This only mends dips, and has no say in the verdict.
std::vector<std::size_t> rows_that_stand_out(const NodeResult& result, const Criteria* criteria);

/// The rows that are under a limit which needs no peers, and that have not been retested often enough for
/// that to count.
std::vector<std::size_t> rows_to_retest(const NodeResult& result, const Criteria* criteria);

}  // namespace linksurvey::check
