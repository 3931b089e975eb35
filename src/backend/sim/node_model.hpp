#pragma once

#include <string>
#include <vector>

#include "host_noise.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "scenario.hpp"

namespace linksurvey::sim {

/// The real state of one simulated GPU, including its faults.
struct GpuModel {
  int position = 0;
  const GpuSite* site = nullptr;
  const GpuWiring* wiring = nullptr;
  std::string uuid;
  std::string serial;
  bool mig = false;
  PcieLink trained;
  double link_factor = 1;             ///< The rate of its link, as a share of a healthy link's
  double far = 1;                     ///< Its rate with far memory, as a share of that with near memory
  int hidden_uplink = unknown_count;  ///< Index into NodeModel::uplinks, or negative if it has none
  std::vector<const Fault*> faults;
  Draw draw;  ///< The source of its noise. It depends on the card and the seed

  /// Returns the GPU's first fault of that kind, or null if it has none.
  const Fault* fault(FaultKind kind) const;
};

/// The real state of one simulated node, including its faults. It holds pointers into its scenario. Rates are
/// in bytes per second.
struct NodeModel {
  /// Builds the healthy node, and then applies its faults in the scenario's order.
  NodeModel(const Scenario& scenario, const ScenarioNode& node, SimMode how);

  /// Returns the GPU at that PCI address. Throws StepError if the node has none there.
  const GpuModel& gpu_at(std::string_view pci) const;

  const NodeGroup& group;
  SimMode mode;
  double noise;
  double pace;
  Draw identity;  ///< Depends only on the node's name, and not on the seed
  HostNoise host_noise;
  std::vector<GpuModel> gpus;
  std::vector<double> uplinks;  ///< Capacities: the root ports by GpuWiring::uplink, then the hidden uplinks
  std::vector<double> memory_factors;  ///< By socket: the share of its memory's rate that faults leave
  double socket_link;
  std::vector<double> foreign_cores;  ///< By socket: the processors that other programs keep busy
  std::vector<double> busy_factors;   ///< By socket: the share of each rate that the foreign load leaves
};

}  // namespace linksurvey::sim
