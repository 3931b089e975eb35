#pragma once

#include <hwloc.h>

#include <filesystem>
#include <vector>

#include "linksurvey/model/layout.hpp"

namespace linksurvey::hardware {

/// Adds an info to each device that sysfs shows to be an SR-IOV virtual function, because hwloc cannot tell
/// those from real cards. The info is also saved in the topology's XML.
void mark_virtual_functions(hwloc_topology_t topology, const std::filesystem::path& root = "/");

/// Returns NVIDIA's display and 3D controllers in PCI order. Audio functions, virtual functions and
/// NVSwitches are left out.
std::vector<hwloc_obj_t> nvidia_gpus(hwloc_topology_t topology);

/// Returns the other devices under the GPUs' root ports, in PCI order. Virtual functions are left out, and so
/// are the further functions of a GPU, such as its audio.
std::vector<hwloc_obj_t> devices_beside_gpus(hwloc_topology_t topology);

/// Returns the GPU's address, model, slot, root port, and the links up to that port. Its near and far memory
/// are left for NumaMap to fill.
GpuSite site_of(hwloc_obj_t gpu);

/// Describes a device by its class, vendor and model, as in "InfiniBand: Mellanox Technologies MT2910".
Neighbour neighbour_of(hwloc_obj_t device);

}  // namespace linksurvey::hardware
