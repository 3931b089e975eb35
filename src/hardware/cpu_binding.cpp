#include <fmt/format.h>

#include <cerrno>
#include <cstring>

#include "hwloc_support.hpp"
#include "linksurvey/hardware/bound_memory.hpp"
#include "linksurvey/hardware/topology.hpp"
#include "numa_map.hpp"

namespace linksurvey::hardware {
namespace {

/// The processors of that NUMA node that the job may use. There are none if the node does not exist.
Bitmap allowed_cpus_on(hwloc_topology_t topology, NumaId numa) {
  hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(topology, numa);
  if (node == nullptr) return empty_bitmap();
  return intersection(node->cpuset, hwloc_topology_get_allowed_cpuset(topology));
}

}  // namespace

void Topology::bind_thread_to_numa(NumaId numa) const {
  const Bitmap cpus = allowed_cpus_on(handle(), numa);
  if (hwloc_bitmap_iszero(cpus.get()) != 0)
    throw PlacementError(
        fmt::format("the allocation has no core on NUMA node {}: ask for --exclusive", numa));
  if (hwloc_set_cpubind(handle(), cpus.get(), HWLOC_CPUBIND_THREAD) == 0) return;
  const int error = errno;
  // Some sandboxes refuse every binding. That does no harm if the thread can only run on that node anyway.
  if (!thread_is_on(numa))
    throw PlacementError(fmt::format("cannot bind a thread to NUMA node {}: {}", numa, std::strerror(error)));
}

bool Topology::thread_is_on(NumaId numa) const {
  const Bitmap bound = empty_bitmap();
  // If the binding cannot be read, the thread may be on any processor of the allocation.
  if (hwloc_get_cpubind(handle(), bound.get(), HWLOC_CPUBIND_THREAD) != 0)
    hwloc_bitmap_copy(bound.get(), hwloc_topology_get_allowed_cpuset(handle()));
  hwloc_obj_t node = hwloc_get_numanode_obj_by_os_index(handle(), numa);
  return node != nullptr && hwloc_bitmap_isincluded(bound.get(), node->complete_cpuset) != 0;
}

std::vector<int> Topology::allowed_cores(NumaId numa) const {
  return one_cpu_of_each_core(handle(), allowed_cpus_on(handle(), numa).get());
}

void Topology::bind_thread_to_cpu(int cpu) const {
  if (cpu < 0 || hwloc_bitmap_isset(hwloc_topology_get_allowed_cpuset(handle()), cpu) == 0) {
    throw PlacementError(fmt::format("processor {} is outside the allocation", cpu));
  }
  if (hwloc_set_cpubind(handle(), bitmap_of(cpu).get(), HWLOC_CPUBIND_THREAD) < 0) {
    throw PlacementError(fmt::format("cannot bind a thread to processor {}: {}", cpu, std::strerror(errno)));
  }
}

}  // namespace linksurvey::hardware
