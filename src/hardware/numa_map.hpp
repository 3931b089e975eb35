#pragma once

#include <hwloc.h>

#include <set>
#include <vector>

#include "linksurvey/model/layout.hpp"

namespace linksurvey::hardware {

/// The NUMA nodes that have processors of their own, sorted by OS index.
std::vector<hwloc_obj_t> processor_nodes(hwloc_topology_t topology);

/// Reduces `cpus` to one logical processor for each core, and returns their OS indexes. If a core has several
/// in `cpus`, the first is taken.
std::vector<int> one_cpu_of_each_core(hwloc_topology_t topology, hwloc_const_cpuset_t cpus);

/// Decides which NUMA nodes are near to a GPU and which are far. In this class, a "node" is always a NUMA
/// node with processors.
class NumaMap {
 public:
  explicit NumaMap(hwloc_topology_t topology);

  const std::vector<NumaNode>& nodes() const { return nodes_; }

  /// Fills the site's `near_numa` with the nodes that are near the GPU. For each of those, it adds to
  /// `far_numa` the best far node, if there is one. Both lists stay empty if the machine hides where the GPU
  /// is. `far_numa` also stays empty if the GPU's part of the machine has no processors.
  void locate(hwloc_obj_t gpu, GpuSite& site) const;

 private:
  using Index = std::size_t;  ///< An index into `objects_`, `nodes_` and `distances_`

  bool has_memory(Index node) const;
  std::vector<Index> nodes_of_socket(int socket) const;
  std::set<Index> nodes_with_cpus_in(hwloc_const_cpuset_t cpus) const;
  std::vector<Index> far_candidates(Index node) const;
  std::vector<Index> most_distant_in_socket(Index node) const;
  std::vector<Index> nodes_of_other_sockets(Index node, const std::set<int>& sockets) const;
  std::size_t place_in_socket(Index node) const;
  NumaId far_node_of(Index node) const;
  Index nearest_with_memory(Index node) const;

  hwloc_topology_t topology_;
  std::vector<hwloc_obj_t> objects_;
  std::vector<NumaNode> nodes_;
  std::vector<std::vector<hwloc_uint64_t>> distances_;  ///< All zero where the firmware gives none
};

}  // namespace linksurvey::hardware
