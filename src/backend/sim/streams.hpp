#pragma once

#include <vector>

#include "linksurvey/measure/round.hpp"
#include "node_model.hpp"

namespace linksurvey::sim {

struct StreamRate {
  Direction direction = Direction::none;
  double bytes_per_second = 0;
};

/// Returns the peak rate of a GPU's own memory, counting bytes read plus bytes written. A scenario cannot set
/// it, so it is a typical value for GPUs with that kind of link.
double device_memory_peak(const NodeGroup& group);

/// Returns the rate of each stream of one GPU's load, noise included. A duplex test or a soak has two
/// streams, and any other test has one.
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
