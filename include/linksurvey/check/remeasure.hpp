#pragma once

#include "linksurvey/check/criteria.hpp"

// Chooses the rows that a run measures again before it ends. Both functions return indexes into
// `result.measurements`. `criteria` may be null.

namespace linksurvey::check {

/// Returns the rows to measure again at once. They are those of the worst rates that are under a limit, or
/// that are clearly under the node's similar parts or under related rates. This only repairs the effect of
/// dips, and does not decide any status.
std::vector<std::size_t> rows_that_stand_out(const NodeResult& result, const Criteria* criteria);

/// Returns the rows to measure again after a pause, from those that are under a limit which needs no peers.
/// An unconfirmed row is always returned. One that warns or already fails is returned only if it has not yet
/// been measured after a pause.
std::vector<std::size_t> rows_to_retest(const NodeResult& result, const Criteria* criteria);

}  // namespace linksurvey::check
