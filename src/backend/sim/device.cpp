#include "device.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/units.hpp"
#include "streams.hpp"
#include "traffic.hpp"

namespace linksurvey::sim {
namespace {

/// Returns the link of the hop at `depth`, which is 1 or more, since 0 is the GPU's own link. If the scenario
/// sets `uplink_link`, the hop at the root port has that. In all other cases the hop has the GPU's link, made
/// wider and then faster until it can carry the scenario's `uplink` rate, as far as PCIe allows.
PcieLink link_above_switch(const NodeGroup& group, const GpuModel& gpu, std::size_t depth) {
  const bool ends_at_root_port = depth + 1 == gpu.site->links.size();
  if (group.uplink_link.known() && ends_at_root_port) return group.uplink_link;
  PcieLink link = group.link;
  const auto too_slow = [&] { return link_bytes_per_second(link) < group.uplink; };
  const auto has_next_generation = [&] {
    return link_bytes_per_second({link.generation + 1, link.width}) > 0;
  };
  if (too_slow()) link.width = std::max(link.width, 16);
  while (too_slow() && has_next_generation()) ++link.generation;
  return link;
}

/// Returns the hops from the GPU up to the root port, as they look before any load. A C2C GPU has none.
std::vector<Hop> simulated_hops(const NodeGroup& group, const GpuModel& gpu, GpuPosition position) {
  std::vector<Hop> hops;
  if (group.c2c) return hops;
  for (const LinkEnds& ends : gpu.site->links) {
    Hop hop{position, static_cast<int>(hops.size()), ends.lower_pci, ends.upper_pci};
    const bool is_gpus_own_link = hops.empty();
    hop.lower_supported = is_gpus_own_link ? group.link : link_above_switch(group, gpu, hops.size());
    const bool upper_end_is_visible = !ends.upper_pci.empty();
    if (upper_end_is_visible) hop.upper_supported = is_gpus_own_link ? group.slot : hop.lower_supported;
    // Only the GPU's own link slows down when it is idle.
    hop.idle = is_gpus_own_link ? weaker_link(group.idle_link, gpu.trained) : hop.lower_supported;
    hop.correctable_before = hop.uncorrectable_before = 0;
    hops.push_back(std::move(hop));
  }
  return hops;
}

constexpr Sensors loaded_sensors{.temperature_celsius = 45, .power_watts = 150, .sm_clock_mhz = 1980};
constexpr Sensors heated_sensors{.temperature_celsius = 70, .power_watts = 690, .sm_clock_mhz = 1900};
/// The link recoveries that a `flapping` fault adds. The number is invented, and too low to be a finding.
constexpr int flapping_recoveries = 8;
/// The number of C2C links, and the rate of each, are those of Grace Hopper.
constexpr int c2c_links = 10;
constexpr double c2c_link_bytes_per_second = 45 * gigabyte;

/// Returns what NVML reports for a healthy GPU. The PCIe counters of a C2C GPU stay unknown, and so do the
/// C2C counters of a PCIe GPU.
GpuHealth health_without_faults(const NodeGroup& group, const Sensors& hottest) {
  GpuHealth health{.xid_count = 0,
                   .ecc_corrected = 0,
                   .ecc_uncorrected = 0,
                   .remapped_rows = 0,
                   .remap_pending = 0,
                   .remap_failed = 0,
                   .temperature_celsius = hottest.temperature_celsius,
                   .power_watts = hottest.power_watts};
  if (group.c2c) {
    health.c2c_links = health.c2c_links_up = c2c_links;
    health.c2c_errors = 0;
    health.c2c_bytes_per_second = c2c_links * c2c_link_bytes_per_second;
  } else {
    health.recoveries = health.naks = health.pcie_corrected = health.pcie_uncorrected = 0;
  }
  return health;
}

/// Changes the GPU's record to show the event of a `health` fault. An event that this kind of host link
/// cannot report changes nothing.
void add_health_event(const Fault& fault, GpuRecord& gpu) {
  GpuHealth& health = gpu.health;
  const bool is_c2c = health.c2c_links > 0;
  switch (fault.event) {
    case HealthEvent::xid:
      if (health.xid_count > 0) health.xids += ",";
      health.xids += std::to_string(fault.count);  // For this event, `count` is the Xid's number.
      ++health.xid_count;
      break;
    case HealthEvent::ecc:
      health.ecc_uncorrected += fault.count;
      break;
    case HealthEvent::remap_pending:
      health.remap_pending = 1;
      break;
    case HealthEvent::remap_failed:
      health.remap_failed = 1;
      break;
    case HealthEvent::slowdown:
      gpu.throttle_reasons = "hw-slowdown,hw-thermal";
      break;
    case HealthEvent::pcie_errors:
      if (is_c2c) {
        health.c2c_errors += fault.count;
      } else {
        health.pcie_corrected += fault.count;
      }
      break;
    case HealthEvent::recoveries:
      if (!is_c2c) health.recoveries += fault.count;
      break;
    case HealthEvent::c2c_links_down:
      if (!is_c2c) break;
      health.c2c_links_up -= std::min(fault.count, health.c2c_links_up);
      health.c2c_bytes_per_second = static_cast<double>(health.c2c_links_up) * c2c_link_bytes_per_second;
  }
}

/// Whether the fault makes the GPU hang, crash or fail in this test. A fault of those kinds that names no
/// test acts in every test.
bool stops_gpu(const Fault& fault, TestKind test) {
  const bool fatal =
      fault.kind == FaultKind::hang || fault.kind == FaultKind::crash || fault.kind == FaultKind::error;
  return fatal && (fault.tests.empty() || fault.lists(test));
}

class SimulatedDevice : public measure::Device {
 public:
  SimulatedDevice(std::shared_ptr<const NodeModel> node, std::string_view pci)
      : node_(std::move(node)), gpu_(node_->gpu_at(pci)) {}

  /// Fills in what NVML and sysfs would report before the first round. Most values are the scenario's, and
  /// the rest are typical constants.
  measure::GpuEvidence inspect(GpuRecord gpu) override {
    const NodeGroup& group = node_->group;
    gpu.uuid = gpu_.uuid;
    gpu.model = group.model;
    gpu.serial = gpu_.serial;
    gpu.vbios = "simulated";
    gpu.slot = gpu_.site->slot;
    gpu.host_link = group.c2c ? HostLink::c2c : HostLink::pcie;
    gpu.supported = group.link;
    gpu.memory_bytes = 80 * gib;
    gpu.memory_peak_bytes_per_second = device_memory_peak(group);
    gpu.copy_engines = group.copy_engines;
    gpu.displays = 0;
    gpu.persistence_mode = 1;
    gpu.confidential = 0;
    gpu.virtualisation = "none";
    gpu.foreign_processes = gpu_.fault(FaultKind::busy) != nullptr ? 1 : 0;
    if (gpu.foreign_processes > 0) gpu.foreign_process_names = "simulated-job (4242)";
    gpu.replays_before = 0;
    gpu.health.c2c_bytes_per_second = health_without_faults(group, hottest_).c2c_bytes_per_second;
    std::vector<Hop> hops = simulated_hops(group, gpu_, gpu.gpu);
    return {std::move(gpu), std::move(hops)};
  }

  void prepare(const measure::Round& /*round*/, const measure::Load& /*load*/) override { fail_if_stopped(); }

  /// Calculates the load's outcome instead of measuring it. It takes no time, unless this is
  /// `run --simulate` and the scenario sets `pace`.
  measure::Outcome run(const measure::Round& round, const measure::Load& load, double /*opens_at*/) override {
    trigger_faults(round.test);
    if (live()) sleep_seconds(node_->pace * round.window_seconds);
    // In the `core` variant of the latency test, a processor reads the memory and the GPU does nothing.
    const bool uses_link = crosses_host_link(round.test) && round.variant != Variant::core;
    if (uses_link && gpu_.fault(FaultKind::corrupt) != nullptr) {
      throw measure::StepError(Cause::data_corrupt, "wrong bytes arrived (simulated)");
    }
    measure::Outcome outcome;
    for (const StreamRate stream : stream_rates(*node_, round, load)) {
      outcome.timelines.push_back(gpu_timeline(*node_, gpu_, round, stream));
    }
    if (round.test == TestKind::copy || round.test == TestKind::duplex || round.test == TestKind::soak) {
      outcome.links = loaded_links();
    }
    if (round.test == TestKind::soak) {
      hottest_ = round.heat ? heated_sensors : loaded_sensors;
      outcome.sensors = hottest_;
    }
    if (round.test == TestKind::pipeline) {
      outcome.kernel_seconds = round.variant == Variant::transfers ? 0 : load.kernel_seconds;
    }
    return outcome;
  }

  /// Adds the clocks, counters and health at the end of the run. All faults are counted here, in one go.
  measure::GpuEvidence inspect_again(measure::GpuEvidence evidence, int /*own_ranks*/) override {
    GpuRecord& gpu = evidence.gpu;
    gpu.sm_clock_mhz = loaded_sensors.sm_clock_mhz;
    gpu.memory_clock_mhz = 2619;
    gpu.replays_after = gpu.replays_before;
    gpu.health = health_without_faults(node_->group, hottest_);
    for (const Fault* fault : gpu_.faults) {
      if (fault->kind == FaultKind::replays) gpu.replays_after += fault->count;
      if (fault->kind == FaultKind::flapping && !node_->group.c2c)
        gpu.health.recoveries += flapping_recoveries;
      if (fault->kind == FaultKind::health) add_health_event(*fault, gpu);
    }
    for (Hop& hop : evidence.hops) hop.correctable_after = hop.uncorrectable_after = 0;
    return evidence;
  }

 private:
  /// Whether this is `run --simulate`, and not `simulate`.
  bool live() const { return node_->mode == SimMode::live; }

  /// Returns the link that each hop runs at under load, from the GPU upwards. A C2C GPU has no hops.
  std::vector<PcieLink> loaded_links() const {
    if (node_->group.c2c) return {};
    std::vector<PcieLink> links;
    links.reserve(gpu_.site->links.size());
    for (std::size_t depth = 0; depth < gpu_.site->links.size(); ++depth)
      links.push_back(depth == 0 ? gpu_.trained : link_above_switch(node_->group, gpu_, depth));
    return links;
  }

  /// Lets the GPU's faults happen, in the scenario's order, at the start of a round of `test`. A `scale`
  /// fault that acts in this round only creates its `once` file here, because `stream_rates` applies its
  /// factor. A `hang`, `crash` or `error` fault creates its `once` file and stops the GPU for good. Later
  /// faults then do not happen, and this call does not return normally.
  void trigger_faults(TestKind test) {
    for (const Fault* fault : gpu_.faults) {
      if (stopped_by_ != nullptr) break;
      const bool stops_now = stops_gpu(*fault, test);
      if (stops_now) stopped_by_ = fault;
      if (stops_now || scale_acts_in_round_of(*fault, test)) create_once_file(*fault);
    }
    fail_if_stopped();
  }

  /// Creates the fault's `once` file, if it has one and this is `run --simulate`. That keeps the fault out of
  /// processes that start later. In this process the fault goes on acting.
  void create_once_file(const Fault& fault) const {
    if (!live() || fault.once.empty()) return;
    const std::ofstream file(fault.once, std::ios::app);
    if (!file) {
      throw measure::StepError(Cause::gpu_error,
                               fmt::format("cannot create the 'once' file {}", fault.once.string()));
    }
  }

  /// Acts out the fault that has stopped the GPU, if there is one. Under `run --simulate`, a crash really
  /// kills this process and a hang really blocks. Under `simulate`, both throw the error that the leader
  /// would record.
  void fail_if_stopped() const {
    if (stopped_by_ == nullptr) return;
    if (stopped_by_->kind == FaultKind::error) {
      throw measure::StepError(Cause::gpu_error, "unspecified launch failure (simulated)");
    }
    if (stopped_by_->kind == FaultKind::crash) {
      if (live()) kill(getpid(), SIGKILL);
      throw measure::StepError(Cause::rank_died, "its rank was killed (simulated)");
    }
    // The fault is a hang.
    if (!live()) throw measure::StepError(Cause::timeout, "the device call never returned (simulated)");
    while (true) pause();
  }

  std::shared_ptr<const NodeModel> node_;
  const GpuModel& gpu_;
  const Fault* stopped_by_ = nullptr;  ///< The `hang`, `crash` or `error` fault that has happened, if any
  Sensors hottest_ = loaded_sensors;
};

}  // namespace

std::unique_ptr<measure::Device> simulated_device(std::shared_ptr<const NodeModel> node,
                                                  std::string_view pci) {
  return std::make_unique<SimulatedDevice>(std::move(node), pci);
}

}  // namespace linksurvey::sim
