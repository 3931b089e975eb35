#include "linksurvey/measure/locality.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace linksurvey::measure {
namespace {

/// A NUMA node must be this many times as fast as another to count as nearer. Healthy runs repeat within 1%,
/// so a lead of under 2% could be noise.
constexpr double clear_lead = 1.02;

/// Whether the node exists, and the allocation has both its memory and one of its cores.
bool is_usable(const NumaNode* node) {
  return node != nullptr && node->memory_allowed && has_usable_cores(*node);
}

/// Returns the first `wanted` NUMA node of each socket. On a machine with one socket, it returns every
/// `wanted` node.
template <class Predicate>
std::vector<NumaId> one_node_per_socket(const std::vector<NumaNode>& nodes, Predicate wanted) {
  const bool one_socket =
      std::ranges::all_of(nodes, [&](const NumaNode& node) { return node.socket == nodes[0].socket; });
  std::vector<NumaId> chosen;
  std::set<int> sockets;
  for (const NumaNode& node : nodes) {
    if (!wanted(node)) continue;
    const bool is_first_of_socket = !sockets.contains(node.socket);
    if (one_socket || is_first_of_socket) chosen.push_back(node.os_index);
    sockets.insert(node.socket);
  }
  return chosen;
}

/// Returns how many NUMA nodes must be tried before the fastest can be called near. That is one for each
/// socket that has memory, even outside the allocation. With one socket, it is every node that has memory.
std::size_t candidates_needed(const std::vector<NumaNode>& nodes) {
  const auto has_memory = [](const NumaNode& node) { return node.memory_allowed || node.memory_bytes > 0; };
  return one_node_per_socket(nodes, has_memory).size();
}

/// Sets the GPU's near NUMA node, and the socket and far node that follow from it.
void set_near(GpuRecord& gpu, const std::vector<NumaNode>& nodes, NumaId os_index) {
  gpu.near_numa = os_index;
  if (const NumaNode* near = find_numa(nodes, os_index)) {
    gpu.socket = near->socket;
    gpu.far_numa = near->far_numa;
  }
}

/// The nodes in `indexes` that the allocation allows. If it allows none, all of them are returned.
std::vector<NumaId> preferring_usable(const std::vector<NumaNode>& nodes,
                                      const std::vector<NumaId>& indexes) {
  std::vector<NumaId> usable = indexes;
  std::erase_if(usable, [&](NumaId index) { return !is_usable(find_numa(nodes, index)); });
  return usable.empty() ? indexes : usable;
}

}  // namespace

// Some of hwloc's XML files list no processors at all. Their nodes count as usable.
bool has_usable_cores(const NumaNode& node) { return node.allowed_cores > 0 || node.cores == 0; }

const NumaNode* find_numa(const std::vector<NumaNode>& nodes, NumaId os_index) {
  const auto found = std::ranges::find(nodes, os_index, &NumaNode::os_index);
  return found == nodes.end() ? nullptr : &*found;
}

std::vector<NumaId> locality_candidates(const std::vector<NumaNode>& nodes) {
  return one_node_per_socket(nodes, [](const NumaNode& node) { return is_usable(&node); });
}

bool can_find_locality(const std::vector<NumaNode>& nodes) {
  const std::size_t candidates = locality_candidates(nodes).size();
  return candidates > 1 && candidates == candidates_needed(nodes);
}

void place_gpus(const Layout& layout, std::vector<GpuRecord>& gpus) {
  const std::vector<NumaId> candidates = locality_candidates(layout.numa_nodes);
  // For each list of near nodes, this counts the GPUs that have been given one of them.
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
      // GPUs with the same near nodes take them in turn.
      set_near(gpu, layout.numa_nodes, near[placed[near] % near.size()]);
      ++placed[near];
      gpu.locality = Locality::topology;
    } else if (!candidates.empty()) {
      // The near node is hidden, so it is guessed. With 8 GPUs and 2 candidates, GPUs 0 to 3 get the first
      // and GPUs 4 to 7 the second.
      set_near(gpu, layout.numa_nodes, candidates[gpu.gpu * candidates.size() / gpus.size()]);
      // With only one NUMA node, the guess is certain.
      if (layout.numa_nodes.size() == 1) gpu.locality = Locality::topology;
    }
  }
}

void settle_locality(GpuRecord& gpu, const std::vector<NumaNode>& nodes,
                     const std::vector<Measurement>& trials) {
  // Noise only slows a copy, so the best trial of each NUMA node counts.
  std::map<NumaId, double> rates;
  for (const Measurement& trial : trials) {
    if (trial.gpu == gpu.gpu && trial.status == Status::ok)
      rates[trial.numa] = std::max(rates[trial.numa], trial.bytes_per_second);
  }
  // Decide nothing if a node could not be tried, because it may be the near one.
  if (rates.empty() || rates.size() < candidates_needed(nodes)) return;
  const auto [fastest, best] =
      *std::ranges::max_element(rates, {}, [](const auto& rate) { return rate.second; });
  // Keep only the nodes that are within 2% of the fastest.
  std::erase_if(rates, [best = best](const auto& rate) { return rate.second * clear_lead < best; });
  gpu.locality = rates.size() == 1 ? Locality::measured : Locality::tied;
  const bool guess_is_among_fastest = rates.contains(gpu.near_numa);
  if (!guess_is_among_fastest) set_near(gpu, nodes, fastest);
}

}  // namespace linksurvey::measure
