#pragma once

#include <vector>

#include "linksurvey/measure/round.hpp"
#include "node_model.hpp"

namespace linksurvey::sim {

struct StreamRate {
  Direction direction = Direction::none;
  double bytes_per_second = 0;
};

/// The peak of a GPU's own memory, read plus written.
double device_memory_peak(const NodeGroup& group);

/// What each stream of one load moves in a round, noise included.
std::vector<StreamRate> stream_rates(const NodeModel& node, const measure::Round& round,
                                     const measure::Load& load);

/// A timeline whose slices have that rate, apart from a little jitter and the GPU's `flapping` faults.
measure::Timeline timeline_of(const NodeModel& node, const GpuModel& gpu, const measure::Round& round,
                              StreamRate stream);

}  // namespace linksurvey::sim
