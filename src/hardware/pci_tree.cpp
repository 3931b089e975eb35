#include "pci_tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "hwloc_support.hpp"
#include "kernel_files.hpp"
#include "linksurvey/model/pcie.hpp"
#include "pci_names.hpp"
#include "plain_xml.hpp"

namespace linksurvey::hardware {
namespace {

constexpr unsigned nvidia_vendor = 0x10de;
constexpr unsigned display_base_class = 0x03;
constexpr const char* virtual_function_info = "VirtualFunction";

/// The PCI address of a device or a port.
std::string address_of(hwloc_obj_t object) {
  // An address whose domain is too long for hwloc is kept in an info.
  if (const std::string wide = info_of(object, wide_address_info); !wide.empty()) return canonical_pci(wide);
  const auto& pci =
      object->type == HWLOC_OBJ_BRIDGE ? object->attr->bridge.upstream.pci : object->attr->pcidev;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func);
}

/// The device, then each port above it up to the root port.
std::vector<hwloc_obj_t> path_to_root_port(hwloc_obj_t device) {
  std::vector<hwloc_obj_t> path{device};
  for (hwloc_obj_t above = device->parent;
       above->type == HWLOC_OBJ_BRIDGE && above->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI;
       above = above->parent) {
    path.push_back(above);
  }
  return path;
}

/// The address of the root port above the device. It is empty if the topology shows no port above it.
std::string root_port_of(hwloc_obj_t device) {
  const std::vector<hwloc_obj_t> path = path_to_root_port(device);
  return path.size() > 1 ? address_of(path.back()) : "";
}

/// Whether `mark_virtual_functions` has marked the device as an SR-IOV virtual function.
bool is_virtual_function(hwloc_obj_t device) { return !info_of(device, virtual_function_info).empty(); }

bool is_nvidia_gpu(hwloc_obj_t device) {
  const auto& pci = device->attr->pcidev;
  const unsigned base_class = pci.class_id >> 8;
  return pci.vendor_id == nvidia_vendor && base_class == display_base_class && !is_virtual_function(device);
}

/// Whether the two are functions of one device, as a GPU and its audio function are.
bool on_one_card(hwloc_obj_t first, hwloc_obj_t second) {
  return first->parent == second->parent && first->attr->pcidev.dev == second->attr->pcidev.dev;
}

std::vector<hwloc_obj_t> in_pci_order(std::vector<hwloc_obj_t> devices) {
  std::ranges::sort(devices, pci_before, address_of);
  return devices;
}

}  // namespace

void mark_virtual_functions(hwloc_topology_t topology, const std::filesystem::path& root) {
  for (hwloc_obj_t device : objects_of(topology, HWLOC_OBJ_PCI_DEVICE)) {
    // Only a virtual function has this symbolic link, which leads to its physical function.
    if (is_present(root / "sys/bus/pci/devices" / address_of(device) / "physfn"))
      hwloc_obj_add_info(device, virtual_function_info, "1");
  }
}

std::vector<hwloc_obj_t> nvidia_gpus(hwloc_topology_t topology) {
  std::vector<hwloc_obj_t> gpus = objects_of(topology, HWLOC_OBJ_PCI_DEVICE);
  std::erase_if(gpus, [](hwloc_obj_t device) { return !is_nvidia_gpu(device); });
  return in_pci_order(std::move(gpus));
}

std::vector<hwloc_obj_t> devices_beside_gpus(hwloc_topology_t topology) {
  const std::vector<hwloc_obj_t> gpus = nvidia_gpus(topology);
  std::set<hwloc_obj_t> root_ports;
  for (hwloc_obj_t gpu : gpus) root_ports.insert(path_to_root_port(gpu).back());

  std::vector<hwloc_obj_t> devices = objects_of(topology, HWLOC_OBJ_PCI_DEVICE);
  std::erase_if(devices, [&](hwloc_obj_t device) {
    const bool shares_root_port = root_ports.contains(path_to_root_port(device).back());
    const bool is_part_of_gpu =
        std::ranges::any_of(gpus, [&](hwloc_obj_t gpu) { return on_one_card(gpu, device); });
    return !shares_root_port || is_part_of_gpu || is_virtual_function(device);
  });
  return in_pci_order(std::move(devices));
}

GpuSite site_of(hwloc_obj_t gpu) {
  GpuSite site{.pci = address_of(gpu), .model = info_of(gpu, "PCIDevice"), .root_port = root_port_of(gpu)};
  const std::vector<hwloc_obj_t> path = path_to_root_port(gpu);
  // Entries 0 and 1 of the path are the two ends of the GPU's own link, 2 and 3 are those of the next link,
  // and so on. Entries 1 and 2 are ports of the same switch, so no link lies between them.
  for (std::size_t lower = 0; lower < path.size(); lower += 2) {
    const std::string upper = lower + 1 < path.size() ? address_of(path[lower + 1]) : "";
    site.links.push_back({address_of(path[lower]), upper});
  }
  // The slot is the first one that is named on the way up from the GPU.
  for (hwloc_obj_t step : path) {
    if (site.slot.empty()) site.slot = info_of(step, "PCISlot");
  }
  return site;
}

Neighbour neighbour_of(hwloc_obj_t device) {
  const auto& pci = device->attr->pcidev;
  const std::string vendor = info_of(device, "PCIVendor");
  const std::string model = info_of(device, "PCIDevice");
  std::string product = model.empty() ? fmt::format("[{:04x}:{:04x}]", pci.vendor_id, pci.device_id) : model;
  if (!vendor.empty()) product = vendor + " " + product;
  return {.root_port = root_port_of(device),
          .pci = address_of(device),
          .description = pci_class_name(pci.class_id) + ": " + product};
}

}  // namespace linksurvey::hardware
