#pragma once

#include "linksurvey/check/criteria.hpp"

// Chooses the rows that a run measures again before it ends. The rows are given as indexes into
// `result.measurements`. `criteria` may be null.

namespace linksurvey::check {

/// Returns how many low measurements, each after a pause, confirm a low rate of that test. Duplex and host
/// memory vary more, so they need three. All other tests need two, and so does a short soak.
double measurements_to_confirm(TestKind test);

/// Returns the rows to measure again at once, which are those of the 24 worst outliers. An outlier is a rate
/// that is under a limit, or clearly under what the node's other rates predict. Measuring it again only
/// repairs the effect of a dip, and confirms no fault.
std::vector<std::size_t> rows_that_stand_out(const NodeResult& result, const Criteria* criteria);

/// Returns the rows to measure again after a pause. Only rates that are under a limit count, and the node is
/// judged without peers. The rows of an unconfirmed rate are always returned. Those of a rate that warns or
/// already fails are returned only if they have not yet been measured after a pause.
std::vector<std::size_t> rows_to_retest(const NodeResult& result, const Criteria* criteria);

}  // namespace linksurvey::check
