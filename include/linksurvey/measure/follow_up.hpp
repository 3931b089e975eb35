#pragma once

#include "linksurvey/measure/plan.hpp"
#include "linksurvey/support/units.hpp"

// If a GPU's copies are slow, short experiments look for the cause. Each leaves out one part of the path,
// such as host memory or the copy engine, or times that part alone.

namespace linksurvey::measure {

/// A buffer of this size fits the part of any server's L3 cache that devices may write to. A copy of this
/// size is still large enough to reach a link's full rate.
inline constexpr std::uint64_t cached_buffer_bytes = 4 * mib;

/// Appends the experiments to the plan for each GPU whose near upload or download alone is slow, compared
/// with its link's usual rate or with its siblings. A GPU that is disturbed or not ready gets none. If a test
/// of this run has already measured what an experiment would, that rate is stored in the GPU's `follow_ups`,
/// and no step is added.
void add_follow_ups(Plan& plan, NodeResult& node);

/// Whether the step is the experiment that copies a buffer of only `cached_buffer_bytes`. That buffer stays
/// in the processor's cache, so host memory plays no part in the rate.
bool is_over_cached_buffer(const Step& step);

/// Stores the result in `row` in the field of `follow_ups` for its experiment. A near `copy` is taken to be
/// the experiment with the cached buffer.
void store_follow_up(const Measurement& row, FollowUps& follow_ups);

}  // namespace linksurvey::measure
