#pragma once

#include "linksurvey/measure/plan.hpp"
#include "linksurvey/support/units.hpp"

// Where a GPU's copies are slow, short experiments each take one part out of their path, or time it alone.

namespace linksurvey::measure {

/// Within the share of any server's L3 that devices may write to, and long enough a copy to fill a link.
inline constexpr std::uint64_t cached_buffer_bytes = 4 * mib;

/// For every GPU whose solo near copies are under what its link or its siblings promise. An experiment that
/// the run has made already, as a test, is noted in `node` instead.
void add_follow_ups(Plan& plan, NodeResult& node);

bool is_over_cached_buffer(const Step& step);

void store_follow_up(const Measurement& row, FollowUps& follow_ups);

}  // namespace linksurvey::measure
