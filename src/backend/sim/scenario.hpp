#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "chassis.hpp"
#include "linksurvey/model/enums.hpp"
#include "linksurvey/model/pcie.hpp"
#include "linksurvey/support/setting.hpp"

namespace linksurvey::sim {

inline constexpr double no_limit = std::numeric_limits<double>::infinity();

/// A rate for each direction of the host link.
struct BothWays {
  double h2d = 0;
  double d2h = 0;

  /// Returns `d2h` for a download, and `h2d` for any other direction.
  double of(Direction direction) const { return direction == Direction::d2h ? d2h : h2d; }
};

/// The original node and position of a card, from which its UUID and serial are derived.
struct CardHome {
  std::string node;
  int position = 0;
};

/// One [[nodes]] table with its defaults filled in. Rates are bytes a second.
struct NodeGroup {
  std::shared_ptr<const Chassis> chassis;
  std::string partition;
  std::string system;
  std::string model;
  std::string driver;
  std::string bios;
  std::string governor;
  std::string aspm;
  std::string huge_pages;
  int numa_balancing = 0;
  int dimms = 16;
  int boot = 0;
  int copy_engines = 3;
  std::vector<int> mig;
  std::map<int, CardHome> cards;  ///< The cards that were moved here, by position

  bool c2c = false;  ///< If set, the PCIe links below are unknown
  PcieLink link;
  PcieLink slot;
  PcieLink uplink_link;  ///< Unknown where the scenario does not give it
  PcieLink idle_link;    ///< Unknown if it is the same as under load

  BothWays copy;
  BothWays duplex;
  BothWays kernel_copy;
  double far = 0.9;
  double uplink = 0;
  double nic = 0;  ///< Zero where the NICs make no load
  double drive = 0;
  double socket_link = no_limit;
  double memory = no_limit;
  std::vector<std::vector<int>> hidden_uplinks;

  int gpus() const { return static_cast<int>(chassis->wirings.size()); }
};

enum class FaultKind : std::uint8_t {
  link,
  scale,
  uplink,
  memory,
  socket_link,
  swapped_locality,
  no_overlap,
  flapping,
  replays,
  corrupt,
  missing,
  busy,
  hang,
  crash,
  error,
  busy_host,
  health
};
constexpr auto enum_names(FaultKind /*tag*/) {
  return std::to_array<std::string_view>(
      {"link", "scale", "uplink", "memory", "socket-link", "swapped-locality", "no-overlap", "flapping",
       "replays", "corrupt", "missing", "busy", "hang", "crash", "error", "busy-host", "health"});
}

enum class HealthEvent : std::uint8_t {
  xid,
  ecc,
  remap_pending,
  remap_failed,
  slowdown,
  pcie_errors,
  c2c_links_down,
  recoveries
};
constexpr auto enum_names(HealthEvent /*tag*/) {
  return std::to_array<std::string_view>({"xid", "ecc", "remap-pending", "remap-failed", "slowdown",
                                          "pcie-errors", "c2c-links-down", "recoveries"});
}

/// One [[faults]] table.
struct Fault {
  FaultKind kind = FaultKind::link;
  std::vector<int> gpus;        ///< Empty for all
  std::vector<TestKind> tests;  ///< Empty for the kind's default
  Direction direction = Direction::none;
  PcieLink link;
  double factor = 1;
  double share = 0;
  int socket = 0;
  std::int64_t count = 0;
  HealthEvent event = HealthEvent::xid;
  std::filesystem::path once;    ///< The marker file of a fault that happens only once, or else empty
  bool happened_before = false;  ///< The `once` file already existed when the scenario was read

  /// Whether the fault applies to the GPU at that position.
  bool covers(int gpu) const;
  /// Whether `tests` names that test. It is false for every test if the list is empty.
  bool lists(TestKind test) const;
};

struct ScenarioNode {
  std::string name;
  std::shared_ptr<const NodeGroup> group;
  std::vector<std::shared_ptr<const Fault>> faults;
};

/// A whole scenario file. docs/simulation.md explains its keys.
struct Scenario {
  std::uint64_t seed = 0;
  double noise = 0;
  double scatter = 0;
  double dips = 0;
  double node_noise = 0;
  double pace = 0;
  std::vector<ScenarioNode> nodes;
  std::map<std::string, std::size_t> index_by_name;  ///< Keyed in lower case, because host names ignore case

  /// Returns the index in `nodes` of the node with that name, ignoring case. Throws InputError if there is
  /// none.
  std::size_t index_of(std::string_view name) const;
};

/// Reads a parsed scenario file, whose paths are relative to `folder`. For bad input it throws InputError,
/// and so do all the functions below.
Scenario read_scenario(const Setting& file, const std::filesystem::path& folder);

/// Reads [[nodes]] tables, and loads each shape or topology file only once, however many tables use it.
class GroupReader {
 public:
  explicit GroupReader(std::filesystem::path folder) : folder_(std::move(folder)) {}
  /// Reads one [[nodes]] table, except its `names`, and fills in the defaults.
  NodeGroup read(const Setting& table);

 private:
  std::shared_ptr<const Chassis> shaped_chassis(const Setting& table);
  std::shared_ptr<const Chassis> topology_chassis(const Setting& table, const Setting& topology);

  std::filesystem::path folder_;
  std::map<Shape, std::shared_ptr<const Chassis>> shapes_;
  std::map<std::filesystem::path, std::shared_ptr<const Chassis>> topology_files_;
};

/// Reads one [[faults]] table, except its `nodes`. The path of `once` is relative to `folder`.
Fault read_fault(const Setting& table, const std::filesystem::path& folder);

/// Refuses a fault that needs something which the node lacks: a GPU, a socket, a PCIe link, or far memory to
/// swap with. `table` is the fault's table, which the message points to.
void check_fault_fits(const Setting& table, const Fault& fault, const ScenarioNode& node);

/// Reads a list of GPU positions, each less than `gpus`. The result is sorted and has no duplicates.
std::vector<int> read_positions(const Setting& list, int gpus);

}  // namespace linksurvey::sim
