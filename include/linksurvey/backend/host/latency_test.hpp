#pragma once

#include <cstddef>
#include <span>

#include "linksurvey/measure/round.hpp"

namespace linksurvey::host {

/// Measures the latency of `memory` from the calling thread. It reads words at random until after
/// `closes_at`, and each read waits for the one before. The memory may hold anything, and is not changed.
/// `opens_at` and `closes_at` are in monotonic_seconds, and the timeline is in seconds from `opens_at`.
measure::Timeline chase_from_core(std::span<const std::byte> memory, double opens_at, double closes_at);

}  // namespace linksurvey::host
