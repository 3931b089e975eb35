#include "linksurvey/measure/locality.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace linksurvey::measure {
namespace {

bool is_usable(const NumaNode* node) { return node != nullptr && node->memory_allowed; }

void set_near(GpuRecord& gpu, const std::vector<NumaNode>& nodes, NumaId os_index) {
  gpu.near_numa = os_index;
  if (const NumaNode* near = find_numa(nodes, os_index)) {
    gpu.socket = near->socket;
    gpu.far_numa = near->far_numa;
  }
}

/// Those of `indexes` that the allocation allows, or all of them where it allows none.
std::vector<NumaId> preferring_usable(const std::vector<NumaNode>& nodes,
                                      const std::vector<NumaId>& indexes) {
  std::vector<NumaId> usable = indexes;
  std::erase_if(usable, [&](NumaId index) { return !is_usable(find_numa(nodes, index)); });
  return usable.empty() ? indexes : usable;
}

}  // namespace

const NumaNode* find_numa(const std::vector<NumaNode>& nodes, NumaId os_index) {
  const auto found = std::ranges::find(nodes, os_index, &NumaNode::os_index);
  return found == nodes.end() ? nullptr : &*found;
}

std::vector<NumaId> locality_candidates(const std::vector<NumaNode>& nodes) {
  const bool one_socket =
      std::ranges::all_of(nodes, [&](const NumaNode& node) { return node.socket == nodes[0].socket; });
  std::vector<NumaId> candidates;
  std::set<int> sockets;
  for (const NumaNode& node : nodes) {
    if (is_usable(&node) && (one_socket || sockets.insert(node.socket).second))
      candidates.push_back(node.os_index);
  }
  return candidates;
}

void place_gpus(const Layout& layout, std::vector<GpuRecord>& gpus) {
  const std::vector<NumaId> candidates = locality_candidates(layout.numa_nodes);
  std::map<std::vector<NumaId>, std::size_t> placed;
  for (GpuRecord& gpu : gpus) {
    const auto site = std::ranges::find(layout.gpus, gpu.pci, &GpuSite::pci);
    const bool on_bus = site != layout.gpus.end();
    if (on_bus) {
      gpu.root_port = site->root_port;
      gpu.slot = site->slot;
    }
    if (on_bus && !site->near_numa.empty()) {
      const std::vector<NumaId> near = preferring_usable(layout.numa_nodes, site->near_numa);
      set_near(gpu, layout.numa_nodes, near[placed[near]++ % near.size()]);
      gpu.locality = Locality::topology;
    } else if (!candidates.empty()) {
      set_near(gpu, layout.numa_nodes, candidates[gpu.gpu * candidates.size() / gpus.size()]);
      if (layout.numa_nodes.size() == 1) gpu.locality = Locality::topology;
    }
  }
}

void settle_locality(GpuRecord& gpu, const std::vector<NumaNode>& nodes,
                     const std::vector<Measurement>& trials) {
  constexpr double clear_lead = 1.02;
  const NumaId guess = gpu.near_numa;
  double best = 0;
  for (const Measurement& trial : trials) {
    if (trial.gpu != gpu.gpu || trial.status != Status::ok) continue;
    const double score = trial.bytes_per_second * (trial.numa == guess ? clear_lead : 1);
    if (score <= best) continue;
    best = score;
    set_near(gpu, nodes, trial.numa);
    gpu.locality = Locality::measured;
  }
}

}  // namespace linksurvey::measure
