#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "linksurvey/model/layout.hpp"

namespace linksurvey::sim {

inline constexpr int max_simulated_sockets = 16;
inline constexpr int max_numa_per_socket = 8;
inline constexpr int max_simulated_gpus = 64;
inline constexpr int max_gpus_per_uplink = 32;  ///< Device numbers on a switch's internal bus

/// The layout of an invented machine, for nodes that have no hwloc XML file as their `topology`.
struct Shape {
  int sockets = 2;
  int gpus = 8;
  int gpus_per_uplink = 1;
  int numa_per_socket = 1;
  bool uplink_link = false;  ///< Whether the scenario gives `uplink_link`, which needs a switch
  bool nic = false;          ///< Whether each uplink also has a NIC
  bool drive = false;

  /// Whether a switch lies between each root port and its devices.
  bool is_switched() const { return gpus_per_uplink > 1 || uplink_link || nic || drive; }

  auto operator<=>(const Shape&) const = default;
};

/// Where a GPU really is, whatever the topology shows.
struct GpuWiring {
  int socket = 0;
  std::vector<NumaId> near_numa;
  int uplink = 0;  ///< Position of the first GPU under its root port
};

/// The hardware layout that all nodes of one shape, or of one topology file, have in common.
struct Chassis {
  Layout layout;
  std::string hwloc_xml;
  std::vector<GpuWiring> wirings;  ///< By GPU position

  /// Returns the socket of a NUMA node, or 0 if the layout does not say.
  int socket_of(NumaId numa) const;
  /// Returns the number of sockets. It is at least 1, and large enough to index by any result of `socket_of`.
  int sockets() const;
};

/// Returns how many GPUs, NICs and drives share one uplink, at most.
int devices_on_switch(const Shape& shape);

/// The highest PCI bus number that a machine of that shape needs.
int last_bus_of(const Shape& shape);

/// Returns the XML that hwloc 2 would write for a machine of that shape.
std::string shape_xml(const Shape& shape);

/// Invents a chassis of that shape, by writing its hwloc XML and loading that.
Chassis chassis_of_shape(const Shape& shape);

/// Loads a chassis from an hwloc XML file. Throws InputError if the file cannot be read or simulated.
Chassis chassis_of_topology_file(const std::filesystem::path& path);

}  // namespace linksurvey::sim
