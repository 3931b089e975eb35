#include <fmt/format.h>

#include <algorithm>

#include "hwloc_support.hpp"
#include "linksurvey/hardware/topology.hpp"
#include "numa_map.hpp"
#include "pci_tree.hpp"

namespace linksurvey::hardware {
namespace {

/// The vendor and the product, such as "Dell Inc. PowerEdge XE9680". Some products already name the vendor.
std::string chassis_name(hwloc_obj_t machine) {
  const std::string vendor = info_of(machine, "DMISysVendor");
  std::string product = info_of(machine, "DMIProductName");
  if (product.empty()) product = info_of(machine, "PlatformModel");
  return product.starts_with(vendor) ? product : std::string(trimmed(vendor + " " + product));
}

/// The model of the first processor that has one, or an empty text.
std::string processor_name(hwloc_topology_t topology) {
  // hwloc puts the name on each package, or on the machine itself if it knows no packages.
  std::vector<hwloc_obj_t> holders = objects_of(topology, HWLOC_OBJ_PACKAGE);
  holders.push_back(hwloc_get_root_obj(topology));
  for (hwloc_obj_t holder : holders) {
    if (std::string model = info_of(holder, "CPUModel"); !model.empty()) return model;
    // Arm processors have numbers and no name.
    if (const std::string part = info_of(holder, "CPUPart"); !part.empty()) {
      return fmt::format("Arm implementer {} part {}", info_of(holder, "CPUImplementer"), part);
    }
  }
  return "";
}

}  // namespace

Layout Topology::layout() const {
  hwloc_obj_t machine = hwloc_get_root_obj(handle());
  const NumaMap numa(handle());
  Layout layout{.system = chassis_name(machine),
                .cpu_model = processor_name(handle()),
                .bios = info_of(machine, "DMIBIOSVersion"),
                .sockets = std::max(1, hwloc_get_nbobjs_by_type(handle(), HWLOC_OBJ_PACKAGE)),
                .numa_nodes = numa.nodes()};
  for (const NumaNode& node : layout.numa_nodes) layout.memory_bytes += node.memory_bytes;
  for (hwloc_obj_t gpu : nvidia_gpus(handle())) {
    GpuSite site = site_of(gpu);
    numa.locate(gpu, site);
    layout.gpus.push_back(std::move(site));
  }
  for (hwloc_obj_t device : devices_beside_gpus(handle())) layout.neighbours.push_back(neighbour_of(device));
  return layout;
}

std::vector<NumaId> Topology::memory_only_nodes() const {
  const std::vector<hwloc_obj_t> with_processors = processor_nodes(handle());
  std::vector<NumaId> others;
  for (hwloc_obj_t node : objects_of(handle(), HWLOC_OBJ_NUMANODE)) {
    if (std::ranges::count(with_processors, node) == 0) others.push_back(static_cast<NumaId>(node->os_index));
  }
  std::ranges::sort(others);
  return others;
}

}  // namespace linksurvey::hardware
