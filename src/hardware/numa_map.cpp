#include "numa_map.hpp"

#include <algorithm>
#include <set>

#include "hwloc_support.hpp"

namespace linksurvey::hardware {
namespace {

/// The number of the socket that has this NUMA node's processors, or 0 if hwloc knows no such socket.
int socket_number(hwloc_topology_t topology, hwloc_obj_t node) {
  for (hwloc_obj_t package : objects_of(topology, HWLOC_OBJ_PACKAGE)) {
    if (hwloc_bitmap_intersects(package->complete_cpuset, node->complete_cpuset) != 0) {
      return static_cast<int>(package->logical_index);
    }
  }
  return 0;
}

NumaNode describe_numa_node(hwloc_topology_t topology, hwloc_obj_t node) {
  const Bitmap allowed = intersection(node->cpuset, hwloc_topology_get_allowed_cpuset(topology));
  return {
      .os_index = static_cast<NumaId>(node->os_index),
      .socket = socket_number(topology, node),
      .cores = static_cast<int>(one_cpu_of_each_core(topology, node->cpuset).size()),
      .allowed_cores = static_cast<int>(one_cpu_of_each_core(topology, allowed.get()).size()),
      .memory_allowed = hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology), node->os_index) != 0,
      .memory_bytes = node->attr->numanode.local_memory};
}

/// Returns the firmware's NUMA distances as `table[from][to]`, by index into `nodes`. All are zero if the
/// firmware gives none.
std::vector<std::vector<hwloc_uint64_t>> distances_between(hwloc_topology_t topology,
                                                           const std::vector<hwloc_obj_t>& nodes) {
  std::vector table(nodes.size(), std::vector<hwloc_uint64_t>(nodes.size()));
  hwloc_distances_s* matrix = nullptr;
  unsigned count = 1;  // There is room for one matrix. hwloc replaces this with the number that it has.
  const int status = hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &count, &matrix,
                                                 HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
  if (status != 0 || count == 0) return table;
  for (std::size_t from = 0; from < nodes.size(); ++from) {
    for (std::size_t to = 0; to < nodes.size(); ++to) {
      hwloc_uint64_t unused_way_back = 0;
      hwloc_distances_obj_pair_values(matrix, nodes[from], nodes[to], &table[from][to], &unused_way_back);
    }
  }
  hwloc_distances_release(topology, matrix);
  return table;
}

/// The same values, rotated so that the one at `first` comes first. `first` wraps around, so {a, b, c} gives
/// {b, c, a} for both 1 and 4.
template <class Value>
std::vector<Value> starting_at(std::vector<Value> values, std::size_t first) {
  std::rotate(values.begin(), values.begin() + first % values.size(), values.end());
  return values;
}

}  // namespace

// A node's cpuset does not prove that it has processors: hwloc gives a node of HBM, CXL or GPU memory the
// cpuset of the processors close to it, and does not always name its kind. So where several nodes have the
// same processors, only one is kept. Ordinary DRAM is preferred, and then the lowest number, because Linux
// numbers the nodes with processors first.
std::vector<hwloc_obj_t> processor_nodes(hwloc_topology_t topology) {
  std::vector<hwloc_obj_t> candidates = objects_of(topology, HWLOC_OBJ_NUMANODE);
  std::ranges::sort(candidates, {}, [](hwloc_obj_t node) {
    const std::string kind = subtype_of(node);
    const bool is_special_memory = !kind.empty() && kind != "DRAM";
    return std::pair(is_special_memory, node->os_index);
  });
  std::vector<hwloc_obj_t> nodes;
  const Bitmap claimed = empty_bitmap();
  for (hwloc_obj_t node : candidates) {
    const bool has_cpus = hwloc_bitmap_iszero(node->complete_cpuset) == 0;
    const bool cpus_are_claimed = hwloc_bitmap_intersects(node->complete_cpuset, claimed.get()) != 0;
    if (subtype_of(node) == "GPUMemory" || !has_cpus || cpus_are_claimed) continue;
    hwloc_bitmap_or(claimed.get(), claimed.get(), node->complete_cpuset);
    nodes.push_back(node);
  }
  std::ranges::sort(nodes, {}, &hwloc_obj::os_index);
  return nodes;
}

std::vector<int> one_cpu_of_each_core(hwloc_topology_t topology, hwloc_const_cpuset_t cpus) {
  std::vector<int> chosen;
  hwloc_obj_t last_core = nullptr;
  for (hwloc_obj_t cpu : objects_of(topology, HWLOC_OBJ_PU)) {
    if (hwloc_bitmap_isset(cpus, cpu->os_index) == 0) continue;
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    // hwloc lists the processors of a core one after the other. One without a core counts as a core itself.
    if (core == nullptr || core != last_core) chosen.push_back(static_cast<int>(cpu->os_index));
    last_core = core;
  }
  return chosen;
}

NumaMap::NumaMap(hwloc_topology_t topology)
    : topology_(topology),
      objects_(processor_nodes(topology)),
      distances_(distances_between(topology, objects_)) {
  for (hwloc_obj_t node : objects_) nodes_.push_back(describe_numa_node(topology, node));
  // Each step needs the one before it to be done for all nodes: `has_memory` reads every node's size, and
  // `far_node_of` reads every node's `memory_allowed`.
  for (Index node = 0; node < nodes_.size(); ++node) nodes_[node].memory_allowed &= has_memory(node);
  for (Index node = 0; node < nodes_.size(); ++node) nodes_[node].far_numa = far_node_of(node);
}

void NumaMap::locate(hwloc_obj_t gpu, GpuSite& site) const {
  // The holder is the part of the machine that the GPU is attached to, such as a socket.
  hwloc_obj_t holder = hwloc_get_non_io_ancestor_obj(topology_, gpu);
  // The holder's processors may be offline, or cut out of a topology file. Its first NUMA node is then taken
  // as near, and none as far.
  const bool has_cpus = hwloc_bitmap_iszero(holder->complete_cpuset) == 0;
  const bool has_numa_node = hwloc_bitmap_iszero(holder->nodeset) == 0;
  if (!has_cpus && has_numa_node) {
    site.near_numa = {static_cast<NumaId>(hwloc_bitmap_first(holder->nodeset))};
    return;
  }
  const std::set<Index> local = nodes_with_cpus_in(holder->complete_cpuset);
  // If the firmware does not say where a device is, Linux calls it local to every node. Near and far are then
  // left unknown.
  const bool place_is_hidden = nodes_.size() > 1 && local.size() == nodes_.size();
  if (place_is_hidden) return;

  std::set<Index> near;
  for (const Index node : local) near.insert(nearest_with_memory(node));
  // On a large machine a GPU can be near to several sockets, so a candidate for far may itself be near.
  const auto is_far = [&](Index candidate) { return !near.contains(candidate); };
  for (const Index node : near) {
    site.near_numa.push_back(nodes_[node].os_index);
    const std::vector<Index> candidates = far_candidates(node);
    const auto far = std::ranges::find_if(candidates, is_far);
    if (far != candidates.end()) site.far_numa.push_back(nodes_[*far].os_index);
  }
}

/// The nodes that have any of these processors. A machine's only node always counts.
std::set<NumaMap::Index> NumaMap::nodes_with_cpus_in(hwloc_const_cpuset_t cpus) const {
  if (nodes_.size() == 1) return {0};
  std::set<Index> found;
  for (Index node = 0; node < nodes_.size(); ++node) {
    if (hwloc_bitmap_intersects(cpus, objects_[node]->complete_cpuset) != 0) found.insert(node);
  }
  return found;
}

/// Whether the node has DIMMs, which its size shows. Some topology files give every node the size 0, and then
/// all count as having memory.
bool NumaMap::has_memory(Index node) const {
  return nodes_[node].memory_bytes > 0 ||
         std::ranges::all_of(nodes_, [](const NumaNode& other) { return other.memory_bytes == 0; });
}

std::vector<NumaMap::Index> NumaMap::nodes_of_socket(int socket) const {
  std::vector<Index> found;
  for (Index node = 0; node < nodes_.size(); ++node) {
    if (nodes_[node].socket == socket) found.push_back(node);
  }
  return found;
}

/// 0 for the first node of its socket, 1 for the second, and so on.
std::size_t NumaMap::place_in_socket(Index node) const {
  const std::vector<Index> in_socket = nodes_of_socket(nodes_[node].socket);
  return std::ranges::find(in_socket, node) - in_socket.begin();
}

/// Returns the nodes of `node`'s own socket, including itself, with the most distant first. Among equally
/// distant nodes, the order starts half a socket after `node`, so that different nodes get different far
/// memory. If nodes 0 to 3 are all equally distant, node 1 gets the order 3, 0, 1, 2.
std::vector<NumaMap::Index> NumaMap::most_distant_in_socket(Index node) const {
  const std::vector<Index> in_socket = nodes_of_socket(nodes_[node].socket);
  std::vector<Index> ordered = starting_at(in_socket, place_in_socket(node) + in_socket.size() / 2);
  std::ranges::stable_sort(ordered, std::greater{}, [&](Index to) { return distances_[node][to]; });
  return ordered;
}

/// Returns the nodes of all `sockets` except `node`'s own, which must be in that set too. The socket opposite
/// `node`'s comes first. Each socket starts with the node that has the same place in it as `node` has in its
/// own. With nodes 0 to 3 on one socket and 4 to 7 on the other, node 1 gives 5, 6, 7, 4.
std::vector<NumaMap::Index> NumaMap::nodes_of_other_sockets(Index node, const std::set<int>& sockets) const {
  const int home = nodes_[node].socket;
  const std::size_t home_index = std::distance(sockets.begin(), sockets.find(home));
  const std::size_t opposite = home_index + sockets.size() / 2;  // Of four sockets, 2 is opposite 0.
  std::vector<Index> ordered;
  for (const int socket : starting_at(std::vector(sockets.begin(), sockets.end()), opposite)) {
    if (socket == home) continue;
    std::ranges::copy(starting_at(nodes_of_socket(socket), place_in_socket(node)),
                      std::back_inserter(ordered));
  }
  return ordered;
}

/// Returns the nodes that could serve as far memory for `node`, the best first. These are the nodes with
/// memory on the other sockets. If there are none, they are the other nodes with memory on `node`'s own
/// socket. Nodes whose memory the job may use come before the rest.
std::vector<NumaMap::Index> NumaMap::far_candidates(Index node) const {
  std::set<int> sockets{nodes_[node].socket};
  for (Index other = 0; other < nodes_.size(); ++other) {
    if (has_memory(other)) sockets.insert(nodes_[other].socket);
  }
  const bool other_socket_has_memory = sockets.size() > 1;
  std::vector<Index> candidates =
      other_socket_has_memory ? nodes_of_other_sockets(node, sockets) : most_distant_in_socket(node);
  std::erase_if(candidates, [&](Index other) { return other == node || !has_memory(other); });
  std::stable_partition(candidates.begin(), candidates.end(),
                        [&](Index other) { return nodes_[other].memory_allowed; });
  return candidates;
}

/// The OS index of the best far memory for `node`, or `no_numa` if no other node has memory.
NumaId NumaMap::far_node_of(Index node) const {
  const std::vector<Index> candidates = far_candidates(node);
  return candidates.empty() ? no_numa : nodes_[candidates.front()].os_index;
}

/// The node itself if it has memory, or else the closest one of its socket that has some. If the socket has
/// none, it is still the node itself, because another socket's memory is never near.
NumaMap::Index NumaMap::nearest_with_memory(Index node) const {
  std::vector<Index> in_socket = nodes_of_socket(nodes_[node].socket);
  std::erase_if(in_socket, [&](Index other) { return !has_memory(other); });
  if (has_memory(node) || in_socket.empty()) return node;
  return std::ranges::min(in_socket, {}, [&](Index to) { return distances_[node][to]; });
}

}  // namespace linksurvey::hardware
