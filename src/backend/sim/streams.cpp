#include "streams.hpp"

#include <algorithm>

#include "linksurvey/model/test_spec.hpp"
#include "traffic.hpp"

namespace linksurvey::sim {
namespace {

constexpr double copy_latency_seconds = 2.8e-6;
/// Measured on an H200: the time of one read by a CPU core, and the extra time when the GPU reads. The extra
/// time for far memory is invented.
constexpr double core_read_seconds = 130e-9;
constexpr double link_read_seconds = 1070e-9;
constexpr double far_read_seconds = 120e-9;
/// In `kernel-duplex`, each direction gets this share of the mean of the two `duplex` rates.
constexpr double kernel_duplex_share = 0.8;

/// Another process's kernels take every second time slice of the GPU, and nearly stop the `streams` pipeline.
constexpr double busy_kernel_share = 0.5;
constexpr double busy_streams_efficiency = 0.18;

/// Returns the share of the GPU's time that the survey's kernels get.
double kernel_share(const GpuModel& gpu) {
  return gpu.fault(FaultKind::busy) != nullptr ? busy_kernel_share : 1;
}

/// Returns what the GPU's rate is multiplied by in this round: a fixed offset for this GPU and test, times
/// the noise of the host. It is applied after the flows have shared their links, so it also affects a rate
/// that a shared link limits.
double noise_factor(const NodeModel& node, const GpuModel& gpu, const measure::Round& round) {
  constexpr double lowest_factor = 0.05;  // A very large `noise` must not make a rate zero or negative.
  const double own = 1 + node.noise * gpu.draw.with(static_cast<std::uint64_t>(round.test)).normal();
  return std::max(lowest_factor, own * node.host_noise.factor(gpu.draw, round));
}

/// Returns the rate, without noise, of a test that copies over the host link in one direction.
double one_way_rate(const NodeModel& node, const measure::Round& round, const measure::Load& load) {
  const double rate =
      shared_rates(node, round, load, /*moving_as=*/round.test, round.direction).of(round.direction);
  if (round.test == TestKind::kernel_copy) return rate * kernel_share(node.gpu_at(load.pci));
  if (round.test != TestKind::sweep) return rate;
  // Only the sweep pays a fixed time for each copy, which makes its small copies slow.
  const double bytes = std::max(1.0, static_cast<double>(load.size_bytes));
  return bytes / (copy_latency_seconds + bytes / rate);
}

/// Returns the rate, without noise, of a copy within the GPU's own memory. Ranks on the same GPU split it.
double device_copy_rate(const NodeModel& node, const measure::Round& round, const measure::Load& load) {
  const GpuModel& gpu = node.gpu_at(load.pci);
  // The peak counts a copied byte twice, as read and as written, so no copy can get more than half of it.
  const double share_of_peak = round.variant == Variant::float3 ? 0.38 : 0.425;
  const auto sharers =
      std::max<std::ptrdiff_t>(1, std::ranges::count(round.loads, load.pci, &measure::Load::pci));
  return share_of_peak * device_memory_peak(node.group) * kernel_share(gpu) / static_cast<double>(sharers) *
         scale_factor(gpu, round.test, /*moving_as=*/round.test, Direction::d2d);
}

/// Returns the rate of one socket's memory in the `host-memory` test. If the scenario gives none, it is 1.25
/// times what the socket's GPUs can move in both directions, and at least 300 GB/s.
double socket_memory_rate(const NodeGroup& group) {
  if (group.memory != no_limit) return group.memory;
  const int sockets = group.chassis->sockets();
  const int gpus_per_socket = (group.gpus() + sockets - 1) / sockets;
  return std::max(300 * gigabyte, 1.25 * gpus_per_socket * (group.copy.h2d + group.copy.d2h));
}

/// Returns the rate, without noise, of one load of the `host-memory` test. A socket's rate is split among its
/// NUMA nodes, and a NUMA node's rate among the loads that use it.
double host_memory_rate(const NodeModel& node, const measure::Round& round, const measure::Load& load) {
  const Chassis& chassis = *node.group.chassis;
  const GpuModel& gpu = node.gpu_at(load.pci);
  const int socket = chassis.socket_of(load.memory_numa);
  const auto numa_nodes = std::ranges::count(chassis.layout.numa_nodes, socket, &NumaNode::socket);
  const auto sharers = std::ranges::count(round.loads, load.memory_numa, &measure::Load::memory_numa);
  double rate = socket_memory_rate(node.group) * node.memory_factors[socket] /
                static_cast<double>(std::max<std::ptrdiff_t>(1, numa_nodes * sharers));
  if (round.variant == Variant::write) rate *= 0.55;  // An ordinary store reads its cache line first
  if (round.variant == Variant::write_nt) rate *= 0.95;
  // The threads lose the same share to far memory as the load's GPU does.
  const bool is_far = load.cpu_numa != load.memory_numa;
  if (is_far) rate *= gpu.far;
  const bool crosses_sockets = chassis.socket_of(load.cpu_numa) != socket;
  if (crosses_sockets) rate = std::min(rate, node.socket_link);
  return rate * scale_factor(gpu, round.test, /*moving_as=*/round.test, Direction::none);
}

/// Returns the time, without noise, of one read of host memory in the `latency` test. The GPU reads, except
/// in the `core` variant, where a processor does.
double read_seconds(const NodeModel& node, const measure::Round& round, const measure::Load& load) {
  const GpuModel& gpu = node.gpu_at(load.pci);
  const Chassis& chassis = *node.group.chassis;
  // A fault's factor multiplies a rate, so it divides a time: the factor 0.5 doubles it.
  const double memory_seconds = core_read_seconds / node.memory_factors[chassis.socket_of(load.memory_numa)];
  if (round.variant == Variant::core) return memory_seconds;
  const double far_seconds = is_near(chassis, *gpu.wiring, load.memory_numa) ? 0 : far_read_seconds;
  return (memory_seconds + link_read_seconds + far_seconds) /
         scale_factor(gpu, round.test, /*moving_as=*/round.test, Direction::none);
}

/// Returns the time to upload `bytes` and download as many, starting together. Both copies run at their
/// duplex rates until one has finished, and the other then runs at its one-way rate.
double both_ways_seconds(double bytes, BothWays duplex, BothWays one_way) {
  const double seconds_together = bytes / std::max(duplex.h2d, duplex.d2h);
  const Direction slower = duplex.h2d < duplex.d2h ? Direction::h2d : Direction::d2h;
  const double bytes_left = bytes - seconds_together * duplex.of(slower);
  return seconds_together + bytes_left / one_way.of(slower);
}

/// Returns the time of one pass of a pipeline, which uploads a buffer, runs a kernel on it and downloads it.
/// The round's variant says how far these three overlap, and `transfers` runs no kernel. `noise` multiplies
/// the rates of the copies, and leaves the kernel's time alone.
double pass_seconds(const NodeModel& node, const measure::Round& round, const measure::Load& load,
                    double noise) {
  const GpuModel& gpu = node.gpu_at(load.pci);
  const double bytes = std::max(1.0, static_cast<double>(load.size_bytes));
  const BothWays duplex = shared_rates(node, round, load, TestKind::duplex, both_directions);
  const BothWays one_way{shared_rates(node, round, load, TestKind::copy, Direction::h2d).h2d,
                         shared_rates(node, round, load, TestKind::copy, Direction::d2h).d2h};
  const double one_after_the_other = (bytes / one_way.h2d + bytes / one_way.d2h) / noise;
  // With one copy engine, the upload and the download cannot overlap.
  const double transfers =
      node.group.copy_engines == 1 ? one_after_the_other : both_ways_seconds(bytes, duplex, one_way) / noise;
  if (round.variant == Variant::transfers) return transfers;

  const double kernel = load.kernel_seconds / kernel_share(gpu);
  const double serial = one_after_the_other + kernel;
  if (round.variant == Variant::serial) return serial;
  if (round.variant == Variant::streams && gpu.fault(FaultKind::busy) != nullptr) {
    // The pass reaches only a fixed, low share of the speed that perfect overlap would give on an idle GPU.
    return std::max(load.kernel_seconds, transfers) / busy_streams_efficiency;
  }
  // With perfect overlap, a pass takes only as long as the slower of the kernel and the transfers.
  const double ideal = std::max(kernel, transfers);
  const double saved_by_overlap = std::max(0.0, serial - ideal);
  // A `no-overlap` fault loses the whole saving, so the pass takes at least as long as a serial one.
  if (gpu.fault(FaultKind::no_overlap) != nullptr) return ideal + saved_by_overlap;
  // The upload of the first chunk and the download of the last overlap nothing, so a pass of 8 chunks loses
  // an eighth of the saving. The pauses between chunks add 2.5% for `streams`, and 1% for `staged`.
  const double pause_share = round.variant == Variant::streams ? 0.025 : 0.01;
  const double pauses = load.chunks > 1 ? pause_share * ideal : 0;
  return ideal + saved_by_overlap / std::max(load.chunks, 1) + pauses;
}

}  // namespace

double device_memory_peak(const NodeGroup& group) {
  if (group.c2c) return 4000 * gigabyte;
  if (group.link.generation >= 5) return 3350 * gigabyte;
  return (group.link.generation == 4 ? 2000 : 900) * gigabyte;
}

std::vector<StreamRate> stream_rates(const NodeModel& node, const measure::Round& round,
                                     const measure::Load& load) {
  const double noise = noise_factor(node, node.gpu_at(load.pci), round);
  switch (round.test) {
    case TestKind::duplex:
    case TestKind::soak: {
      const BothWays rates = shared_rates(node, round, load, round.test, both_directions);
      return {{Direction::h2d, noise * rates.h2d}, {Direction::d2h, noise * rates.d2h}};
    }
    case TestKind::kernel_duplex: {
      // Both directions get the same rate, because one kernel moves the same number of bytes each way.
      const BothWays rates = shared_rates(node, round, load, TestKind::duplex, both_directions);
      const double rate =
          noise * kernel_duplex_share * kernel_share(node.gpu_at(load.pci)) * (rates.h2d + rates.d2h) / 2;
      return {{Direction::h2d, rate}, {Direction::d2h, rate}};
    }
    case TestKind::latency:
      return {{Direction::none, noise * chase_read_bytes / read_seconds(node, round, load)}};
    case TestKind::pipeline:
      return {
          {Direction::none, static_cast<double>(load.size_bytes) / pass_seconds(node, round, load, noise)}};
    case TestKind::device_copy:
      return {{Direction::d2d, noise * device_copy_rate(node, round, load)}};
    case TestKind::host_memory:
      return {{Direction::none, noise * host_memory_rate(node, round, load)}};
    default:  // All other tests copy in one direction.
      return {{round.direction, noise * one_way_rate(node, round, load)}};
  }
}

bool scale_acts_in_round_of(const Fault& fault, TestKind test) {
  // These cases must match what `stream_rates` and `pass_seconds` give to `shared_rates` as `moving_as`.
  switch (test) {
    case TestKind::pipeline:
      return scale_acts_on(fault, test, TestKind::duplex) || scale_acts_on(fault, test, TestKind::copy);
    case TestKind::kernel_duplex:
      return scale_acts_on(fault, test, TestKind::duplex);
    default:
      return scale_acts_on(fault, test, /*moving_as=*/test);
  }
}

}  // namespace linksurvey::sim
