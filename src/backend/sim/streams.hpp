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

/// Whether `fault` is a `scale` fault that acts on `test`, or on a test from whose rates `stream_rates`
/// calculates those of `test`. So a fault on `duplex` also acts in a round of `pipeline`.
bool scale_acts_in_round_of(const Fault& fault, TestKind test);

/// Makes up a timeline for one stream of a GPU. Its samples have the stream's rate, apart from a little
/// jitter and the GPU's `flapping` faults.
measure::Timeline gpu_timeline(const NodeModel& node, const GpuModel& gpu, const measure::Round& round,
                               StreamRate stream);

/// Makes up a timeline for a NIC or a drive. Its samples have the stream's rate, apart from a little jitter.
/// `gpu_on_uplink` only supplies the random numbers, and its faults are not applied.
measure::Timeline contender_timeline(const NodeModel& node, const GpuModel& gpu_on_uplink,
                                     const measure::Round& round, StreamRate stream);

}  // namespace linksurvey::sim
