#pragma once

#include <cstddef>
#include <span>

#include "linksurvey/measure/round.hpp"

namespace linksurvey::host {

/// Reads `memory` at random on the calling thread until after `closes_at` (monotonic_seconds), each read
/// waiting for the one before. Any contents will do, and they are not changed.
measure::Timeline chase_from_core(std::span<const std::byte> memory, double opens_at, double closes_at);

}  // namespace linksurvey::host
