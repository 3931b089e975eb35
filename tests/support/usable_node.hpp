#pragma once

#include <optional>

#include "linksurvey/hardware/bound_memory.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey {

inline constexpr const char* no_usable_node =
    "no NUMA node has both a core and 64 MiB of memory for this process";

/// The NUMA node on which tests can bind threads and memory. A cpuset or a full machine may leave none.
inline std::optional<NumaNode> usable_node(const hardware::Topology& topology) {
  for (const NumaNode& node : topology.layout().numa_nodes) {
    try {
      const hardware::MemoryPolicy has_room(topology, node.os_index, 64 * mib);
      if (node.allowed_cores > 0) return node;
    } catch (const hardware::PlacementError&) {
      continue;
    }
  }
  return std::nullopt;
}

}  // namespace linksurvey
