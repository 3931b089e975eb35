#pragma once

#include "linksurvey/measure/plan.hpp"
#include "linksurvey/support/units.hpp"

// Where a GPU's copies are slow, a buffer that stays in the processor's cache takes host memory out of the
// path. If they are then fast, the link is sound.

namespace linksurvey::measure {

/// Within the share of any server's L3 that devices may write to, and long enough a copy to fill a link.
inline constexpr std::uint64_t cached_buffer_bytes = 4 * mib;

/// Adds a round each way for every GPU of `node` whose solo near copies are under what healthy ones reach.
void add_follow_ups(Plan& plan, const NodeResult& node);

/// Notes a follow-up's rate in the row of the copy that it follows.
void store_follow_up(const Measurement& follow_up, std::vector<Measurement>& rows);

}  // namespace linksurvey::measure
