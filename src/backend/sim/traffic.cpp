#include "traffic.hpp"

#include <algorithm>
#include <array>

#include "fair_share.hpp"
#include "linksurvey/measure/follow_up.hpp"
#include "linksurvey/model/test_spec.hpp"

namespace linksurvey::sim {
namespace {

/// The rate of the driver's extra copy through its own pinned buffer, which a pageable transfer waits for.
constexpr BothWays staging_bytes_per_second{10 * gigabyte, 17 * gigabyte};
constexpr double loaded_copy_share = 0.88;

/// Returns the rate of one healthy GPU in that test, alone and with near memory.
double healthy_rate(const NodeGroup& group, TestKind test, Direction direction) {
  const double copy = group.copy.of(direction);
  switch (test) {
    case TestKind::duplex:
    case TestKind::soak:
      return group.duplex.of(direction);
    case TestKind::kernel_copy:
      return group.kernel_copy.of(direction);
    case TestKind::pageable:
      // The two copies take turns, so their times add up: 40 and 10 GB/s give 8 GB/s.
      return 1 / (1 / copy + 1 / staging_bytes_per_second.of(direction));
    case TestKind::loaded_copy:
      return loaded_copy_share * copy;
    default:
      return copy;
  }
}

/// Works out how the loads of one round share the node. A flow is one load's data in one direction. Its path
/// lists the capacities that it passes through, such as a link or a socket's memory. Add all flows, then call
/// `rates`.
class Traffic {
 public:
  Traffic(const NodeModel& node, const measure::Round& round, TestKind moving_as)
      : node_(node),
        test_(round.test),
        moving_as_(moving_as),
        fits_cache_(round.buffer_bytes > 0 && round.buffer_bytes <= measure::cached_buffer_bytes) {}

  /// Adds one direction of a load, with every capacity between its device and its memory. Returns the flow's
  /// index in `rates()`. For a load that no GPU makes, `direction` is ignored.
  std::size_t add_flow(const measure::Load& load, Direction direction) {
    if (load.maker != measure::Maker::gpu) return add_contender_flow(load);
    const GpuModel& gpu = node_.gpu_at(load.pci);
    const int socket = gpu.wiring->socket;
    const int memory_socket = node_.group.chassis->socket_of(load.memory_numa);
    paths_.emplace_back();
    pass_through({gpu_link, gpu.position, static_cast<int>(direction)}, own_rate(gpu, load, direction));
    pass_through_uplinks(gpu, direction);
    if (memory_socket != socket) {
      const bool is_upload = direction == Direction::h2d;
      const int from_socket = is_upload ? memory_socket : socket;
      const int to_socket = is_upload ? socket : memory_socket;
      pass_through({socket_link, from_socket, to_socket}, node_.socket_link);
    }
    if (reaches_memory(direction)) pass_through_memory(memory_socket);
    return paths_.size() - 1;
  }

  std::vector<double> rates() const { return fair_rates(paths_, capacities_); }

 private:
  enum CapacityKind { contender, gpu_link, uplink, socket_link, memory };
  /// Identifies a capacity by its CapacityKind and two numbers, such as a GPU and a direction. The last
  /// number is 0 for a kind that needs only one.
  using Name = std::array<int, 3>;

  /// Adds the flow of a NIC, a drive or the user's command, and returns its index. A NIC that writes to
  /// itself loads both directions of its uplink, and a drive only the one towards the host. The command
  /// loads nothing.
  std::size_t add_contender_flow(const measure::Load& load) {
    const int index = static_cast<int>(paths_.size());
    paths_.emplace_back();
    if (load.maker == measure::Maker::command) return index;
    const bool is_nic = load.maker == measure::Maker::nic;
    const GpuModel& gpu = first_gpu_on_uplink(node_, load);
    pass_through({contender, index, 0}, is_nic ? node_.group.nic : node_.group.drive);
    if (is_nic) pass_through_uplinks(gpu, Direction::h2d);
    pass_through_uplinks(gpu, Direction::d2h);
    pass_through_memory(node_.group.chassis->socket_of(load.memory_numa));
    return index;
  }

  /// Adds a socket's memory to the last flow's path. Unlike a link, it has one capacity for both directions.
  void pass_through_memory(int socket) {
    pass_through({memory, socket, 0}, node_.group.memory * node_.memory_factors[socket]);
  }

  /// Adds the GPU's uplink to the last flow's path, and also its hidden uplink if it has one.
  void pass_through_uplinks(const GpuModel& gpu, Direction direction) {
    for (const int index : {gpu.wiring->uplink, gpu.hidden_uplink}) {
      if (index >= 0) pass_through({uplink, index, static_cast<int>(direction)}, node_.uplinks[index]);
    }
  }

  /// Whether the transfer uses DRAM. All do, except a download into a buffer that fits the processor's cache.
  /// As measured on slow hosts, an upload from such a buffer gains nothing from the cache.
  bool reaches_memory(Direction direction) const { return !fits_cache_ || direction == Direction::h2d; }

  /// Returns the most that this GPU could move if it shared nothing with other loads: the healthy rate,
  /// lowered by a degraded link, far memory, a busy host and `scale` faults.
  double own_rate(const GpuModel& gpu, const measure::Load& load, Direction direction) const {
    const double far_factor = is_near(*node_.group.chassis, *gpu.wiring, load.memory_numa) ? 1 : gpu.far;
    const double busy_host_factor =
        reaches_memory(direction) ? node_.busy_factors[node_.group.chassis->socket_of(load.memory_numa)] : 1;
    return healthy_rate(node_.group, moving_as_, direction) * gpu.link_factor * far_factor *
           busy_host_factor * scale_factor(gpu, test_, moving_as_, direction);
  }

  /// Adds a capacity to the path of the flow that was added last. Flows that give the same name share it.
  void pass_through(const Name& name, double capacity) {
    const auto index = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
    if (index == names_.size()) {
      names_.push_back(name);
      capacities_.push_back(capacity);
    }
    paths_.back().push_back(index);
  }

  const NodeModel& node_;
  TestKind test_;
  TestKind moving_as_;
  bool fits_cache_;
  std::vector<Name> names_;
  std::vector<double> capacities_;
  std::vector<std::vector<std::size_t>> paths_;
};

}  // namespace

bool is_near(const Chassis& chassis, const GpuWiring& wiring, NumaId numa) {
  if (chassis.sockets() > 1) return chassis.socket_of(numa) == wiring.socket;
  return chassis.layout.numa_nodes.size() == 1 || std::ranges::count(wiring.near_numa, numa) > 0;
}

bool crosses_host_link(TestKind test) { return spec_of(test).crosses == Crosses::host_link; }

bool scale_acts_on(const Fault& fault, TestKind test, TestKind moving_as) {
  if (fault.kind != FaultKind::scale) return false;
  if (!fault.tests.empty()) return fault.lists(test) || fault.lists(moving_as);
  // A fault that names no tests acts on `device-copy` if its direction is d2d. Otherwise it acts on every
  // test between host and GPU except `latency`.
  if (fault.direction == Direction::d2d) return test == TestKind::device_copy;
  return crosses_host_link(test) && test != TestKind::latency;
}

double scale_factor(const GpuModel& gpu, TestKind test, TestKind moving_as, Direction direction) {
  double factor = 1;
  for (const Fault* fault : gpu.faults) {
    const bool this_way = fault->direction == Direction::none || fault->direction == direction;
    if (this_way && scale_acts_on(*fault, test, moving_as)) factor *= fault->factor;
  }
  return factor;
}

BothWays shared_rates(const NodeModel& node, const measure::Round& round, const measure::Load& own,
                      TestKind moving_as, Direction direction) {
  Traffic traffic(node, round, moving_as);
  // Adds the flows of all loads in one direction, and returns the index of the flow of `own`.
  const auto add_flows = [&](Direction way) {
    for (const measure::Load& other : round.loads) {
      // The GPU alone does not identify a load, because a NIC's or a drive's load also names a GPU.
      const bool is_own = other.gpu == own.gpu && other.maker == own.maker;
      if (!is_own) traffic.add_flow(other, way);
    }
    return traffic.add_flow(own, way);
  };
  const bool uploads = direction != Direction::d2h;
  const bool downloads = direction != Direction::h2d;
  const std::size_t up_flow = uploads ? add_flows(Direction::h2d) : 0;
  const std::size_t down_flow = downloads ? add_flows(Direction::d2h) : 0;
  const std::vector<double> rates = traffic.rates();
  return {.h2d = uploads ? rates[up_flow] : 0, .d2h = downloads ? rates[down_flow] : 0};
}

const GpuModel& first_gpu_on_uplink(const NodeModel& node, const measure::Load& load) {
  const std::vector<Neighbour>& neighbours = node.group.chassis->layout.neighbours;
  const std::string& root_port = std::ranges::find(neighbours, load.pci, &Neighbour::pci)->root_port;
  return *std::ranges::find(node.gpus, root_port, [](const GpuModel& gpu) { return gpu.site->root_port; });
}

double contender_rate(const NodeModel& node, const measure::Round& round, const measure::Load& own) {
  Traffic traffic(node, round, /*moving_as=*/round.test);
  for (const measure::Load& load : round.loads) traffic.add_flow(load, round.direction);
  // Each load has added one flow, so a load's index is also that of its flow.
  const auto own_index = &own - round.loads.data();
  return traffic.rates()[own_index];
}

}  // namespace linksurvey::sim
