#pragma once

#include <hwloc.h>

#include <set>
#include <vector>

#include "linksurvey/model/layout.hpp"

namespace linksurvey::hardware {

/// The NUMA nodes that have processors of their own, by OS index.
std::vector<hwloc_obj_t> processor_nodes(hwloc_topology_t topology);

/// The first processor (OS index) of each core that has one in `cpus`.
std::vector<int> one_cpu_of_each_core(hwloc_topology_t topology, hwloc_const_cpuset_t cpus);

/// Which of the processor nodes are near and far.
class NumaMap {
 public:
  explicit NumaMap(hwloc_topology_t topology);

  const std::vector<NumaNode>& nodes() const { return nodes_; }

  /// Fills `near_numa` and `far_numa`, unless the machine hides where the GPU is.
  void locate(hwloc_obj_t gpu, GpuSite& site) const;

 private:
  using Position = std::size_t;  ///< An index into `objects_`, `nodes_` and `distances_`

  bool has_memory(Position node) const;
  std::vector<Position> nodes_of_socket(int socket) const;
  std::set<Position> nodes_with_cpus_in(hwloc_const_cpuset_t cpus) const;
  std::vector<Position> far_candidates(Position node) const;
  std::vector<Position> most_distant_in_socket(Position node) const;
  std::vector<Position> nodes_of_other_sockets(Position node, const std::set<int>& sockets) const;
  std::size_t place_in_socket(Position node) const;
  NumaId far_node_of(Position node) const;
  Position nearest_with_memory(Position node) const;

  hwloc_topology_t topology_;
  std::vector<hwloc_obj_t> objects_;
  std::vector<NumaNode> nodes_;
  std::vector<std::vector<hwloc_uint64_t>> distances_;  ///< All zero where the firmware gives none
};

}  // namespace linksurvey::hardware
