#include "node_model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace linksurvey::sim {
namespace {

std::string simulated_uuid(Draw card) {
  const std::uint64_t high = card.with(0).bits();
  const std::uint64_t low = card.with(1).bits();
  return fmt::format("GPU-{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32U, high >> 16U & 0xffffU,
                     high & 0xffffU, low >> 48U, low & 0xffff'ffff'ffffU);
}

/// Returns the GPU at that position, before any fault is applied. Its UUID, serial and noise belong to the
/// card, so a card that the scenario has moved here keeps those of its original node and position.
GpuModel healthy_gpu(const NodeModel& node, int position, std::uint64_t seed) {
  const NodeGroup& group = node.group;
  const auto moved = group.cards.find(position);
  // A card is identified by the node and position that it started in. `node.identity` stands for this node.
  const Draw card = moved == group.cards.end() ? node.identity.with(position)
                                               : Draw().with(moved->second.node).with(moved->second.position);
  GpuModel gpu;
  gpu.position = position;
  gpu.site = &group.chassis->layout.gpus[position];
  gpu.wiring = &group.chassis->wirings[position];
  gpu.uuid = simulated_uuid(card);
  gpu.serial = fmt::format("SIM{:016X}", card.bits());
  gpu.mig = std::ranges::binary_search(group.mig, position);
  gpu.trained = weaker_link(group.link, group.slot);
  gpu.far = group.far;
  gpu.draw = card.with("noise").with(seed);
  return gpu;
}

/// Applies a `link` fault: the GPU's link drops to `link`, and its rates fall by the same factor as the
/// slowest link of its path. So x8 in place of x16 halves them, but a Gen6 GPU under a Gen5 `uplink_link`
/// loses nothing at Gen5.
///
/// The uplink counts only if the scenario's `copy` rates do not exceed its rate. Higher rates must have been
/// written for the GPU's own link, so they fall in proportion to that link.
void train_at(const NodeGroup& group, GpuModel& gpu, PcieLink link) {
  const double uplink = link_bytes_per_second(group.uplink_link);  // Zero if the scenario gives none
  const bool rates_fit_uplink = std::max(group.copy.h2d, group.copy.d2h) <= uplink;
  // Returns the rate of the link that limits the GPU, if its own link runs at `own`.
  const auto limit_at = [&](PcieLink own) {
    return rates_fit_uplink ? std::min(uplink, link_bytes_per_second(own)) : link_bytes_per_second(own);
  };
  const PcieLink trained = weaker_link(gpu.trained, link);
  gpu.link_factor *= limit_at(trained) / limit_at(gpu.trained);
  gpu.trained = trained;
}

/// Adds the fault to the list of each GPU that it covers, and lowers the links and capacities that it
/// affects. Many kinds, such as `scale` or `hang`, lower nothing here, and are looked up in those lists
/// when they matter.
void apply_fault(NodeModel& node, const Fault& fault) {
  std::set<int> uplinks;  // A set, so that an uplink with several of these GPUs is slowed only once
  for (GpuModel& gpu : node.gpus) {
    if (!fault.covers(gpu.position)) continue;
    gpu.faults.push_back(&fault);
    const bool has_hidden_uplink = gpu.hidden_uplink >= 0;
    uplinks.insert(has_hidden_uplink ? gpu.hidden_uplink : gpu.wiring->uplink);
    if (fault.kind == FaultKind::link) train_at(node.group, gpu, fault.link);
    if (fault.kind == FaultKind::socket_link) gpu.far *= fault.factor;
  }
  if (fault.kind == FaultKind::socket_link) node.socket_link *= fault.factor;
  if (fault.kind == FaultKind::memory) node.memory_factors[fault.socket] *= fault.factor;
  if (fault.kind == FaultKind::busy_host) {
    node.foreign_cores[fault.socket] += static_cast<double>(fault.count);
    node.busy_factors[fault.socket] *= fault.factor;
    node.memory_factors[fault.socket] *= fault.factor;
  }
  if (fault.kind == FaultKind::uplink) {
    for (const int uplink : uplinks) node.uplinks[uplink] *= fault.factor;
  }
}

}  // namespace

const Fault* GpuModel::fault(FaultKind kind) const {
  const auto found = std::ranges::find(faults, kind, &Fault::kind);
  return found == faults.end() ? nullptr : *found;
}

NodeModel::NodeModel(const Scenario& scenario, const ScenarioNode& node, SimMode how)
    : group(*node.group),
      mode(how),
      noise(scenario.noise),
      pace(scenario.pace),
      identity(Draw().with(node.name)),
      host_noise(scenario, identity),
      uplinks(group.gpus(), group.uplink),
      memory_factors(group.chassis->sockets(), 1.0),
      socket_link(group.socket_link),
      foreign_cores(memory_factors.size()),
      busy_factors(memory_factors.size(), 1.0) {
  for (int position = 0; position < group.gpus(); ++position) {
    gpus.push_back(healthy_gpu(*this, position, scenario.seed));
  }
  // Each hidden uplink gets a capacity of its own, after those of the root ports.
  for (const std::vector<int>& sharers : group.hidden_uplinks) {
    for (const int position : sharers) gpus[position].hidden_uplink = static_cast<int>(uplinks.size());
    uplinks.push_back(group.uplink);
  }
  for (const auto& fault : node.faults) {
    // Under `run --simulate`, a fault is left out if its `once` file existed already. `simulate` ignores
    // `once`.
    const bool is_over = fault->happened_before && mode == SimMode::live;
    if (!is_over) apply_fault(*this, *fault);
  }
}

const GpuModel& NodeModel::gpu_at(std::string_view pci) const {
  const auto found = std::ranges::find_if(gpus, [&](const GpuModel& gpu) { return gpu.site->pci == pci; });
  if (found == gpus.end())
    throw measure::StepError(Cause::gpu_error, fmt::format("no simulated GPU is at {}", pci));
  return *found;
}

}  // namespace linksurvey::sim
