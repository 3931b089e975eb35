#pragma once

#include <string>
#include <vector>

#include "host_noise.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "scenario.hpp"

namespace linksurvey::sim {

/// The truth about one GPU, faults included.
struct GpuModel {
  int position = 0;
  const GpuSite* site = nullptr;
  const GpuWiring* wiring = nullptr;
  std::string uuid;
  std::string serial;
  bool mig = false;
  PcieLink trained;
  double link_factor = 1;  ///< Its trained link's rate over a healthy one's
  double far = 1;
  int hidden_uplink = unknown_count;  ///< Index into NodeModel::uplinks
  std::vector<const Fault*> faults;
  Draw draw;

  /// Null where it has no fault of that kind.
  const Fault* fault(FaultKind kind) const;
};

/// The truth about one node, faults included. It points into its scenario. Rates are bytes a second.
struct NodeModel {
  NodeModel(const Scenario& scenario, const ScenarioNode& node, SimMode how);

  /// Throws StepError for an address that the node lacks.
  const GpuModel& gpu_at(std::string_view pci) const;

  const NodeGroup& group;
  SimMode mode;
  double noise;
  double pace;
  Draw identity;  ///< Unlike the noise, the same for any seed
  HostNoise host_noise;
  std::vector<GpuModel> gpus;
  std::vector<double> uplinks;         ///< Root ports by Seat::uplink, then the hidden ones
  std::vector<double> memory_factors;  ///< By socket
  double socket_link;
  std::vector<double> foreign_cores;  ///< By socket
  std::vector<double> busy_factors;   ///< By socket: what they leave of every rate to its memory
};

}  // namespace linksurvey::sim
