#include "linksurvey/hardware/topology.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <future>
#include <system_error>

#include "hwloc_support.hpp"
#include "linksurvey/hardware/evidence.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/units.hpp"
#include "pci_names.hpp"
#include "pci_tree.hpp"
#include "plain_xml.hpp"

namespace linksurvey::hardware {
namespace {

constexpr std::size_t max_topology_file_bytes = 32 * mib;

// Turns off hwloc's plugins, which take longer to open than the topology takes to find, and its error
// messages. hwloc reads these settings only from the environment. That is safe to change only while there is
// one thread, so this runs before main.
[[gnu::constructor]] void configure_hwloc() {
  setenv("HWLOC_PLUGINS_BLACKLIST",
         "hwloc_cuda,hwloc_nvml,hwloc_opencl,hwloc_gl,hwloc_rsmi,hwloc_levelzero,hwloc_pci,hwloc_xml_libxml",
         /*overwrite=*/0);
  setenv("HWLOC_HIDE_ERRORS", "2", /*overwrite=*/0);
}

/// Throws std::system_error if `status` shows that a call of hwloc failed. `step` follows "hwloc cannot" in
/// the message.
void check_hwloc(int status, const char* step) {
  if (status < 0)
    throw std::system_error(errno, std::generic_category(), fmt::format("hwloc cannot {}", step));
}

/// A new topology that will keep every PCI device, and the bridges above them, when it is loaded.
hwloc_topology_t unloaded_topology() {
  hwloc_topology_t topology = nullptr;
  check_hwloc(hwloc_topology_init(&topology), "start");
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  return topology;
}

/// Takes CAP_SYS_ADMIN from the calling thread, which makes hwloc faster for root. hwloc reads each PCI
/// device's configuration, and with that capability the kernel hands over four times as many bytes as hwloc
/// needs. In a virtual machine, reading each word traps to the hypervisor.
void drop_admin_capability() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return;
  sets[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
  syscall(SYS_capset, &header, sets.data());
}

/// Reduces the topology's allowed processors to those that the job can really use, because in a container
/// hwloc may not find the cgroup. It asks the kernel to run the calling thread on all of them, and sees which
/// are granted. That changes the thread's binding.
void narrow_to_usable_cpus(hwloc_topology_t topology) {
  hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(topology);
  const Bitmap usable = empty_bitmap();
  if (hwloc_set_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) == 0 &&
      hwloc_get_cpubind(topology, usable.get(), HWLOC_CPUBIND_THREAD) == 0) {
    hwloc_topology_allow(topology, intersection(usable.get(), allowed).get(), nullptr,
                         HWLOC_ALLOW_FLAG_CUSTOM);
  }
}

/// Adds vendor and model names to the GPUs and their neighbours. hwloc's plugin for this is slow, because it
/// reads pci.ids again for every vendor on the bus.
void name_gpus_and_neighbours(hwloc_topology_t topology) {
  std::vector<hwloc_obj_t> devices = nvidia_gpus(topology);
  if (devices.empty()) return;
  std::ranges::copy(devices_beside_gpus(topology), std::back_inserter(devices));
  const std::string pci_ids = read_pci_ids();
  for (hwloc_obj_t device : devices) {
    // The device may already have its names, for example from a file in HWLOC_XMLFILE.
    if (!info_of(device, "PCIVendor").empty()) continue;
    const PciNames names =
        look_up_pci_names(pci_ids, device->attr->pcidev.vendor_id, device->attr->pcidev.device_id);
    if (!names.vendor.empty()) hwloc_obj_add_info(device, "PCIVendor", names.vendor.c_str());
    if (!names.device.empty()) hwloc_obj_add_info(device, "PCIDevice", names.device.c_str());
  }
}

/// Whether `work` crashes, or hangs for a minute, when it is tried in a child process. An exception does not
/// count, because the caller gets it when it repeats the work.
bool crashes_or_hangs(const std::function<void()>& work) {
  constexpr unsigned patience_seconds = 60;
  const pid_t child = fork();
  if (child == 0) {
    // A crash must leave no core file and print nothing.
    prctl(PR_SET_DUMPABLE, 0);
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    std::signal(SIGALRM, SIG_DFL);
    alarm(patience_seconds);
    try {
      work();
    } catch (const std::exception&) {
      _exit(0);
    }
    _exit(0);
  }
  if (child < 0) return false;  // The trial is impossible, so the caller goes ahead without it.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status != 0;
}

constexpr const char* inconsistent_objects = "hwloc finds its objects incomplete or at odds with each other";

}  // namespace

void Topology::Destroy::operator()(hwloc_topology* topology) const { hwloc_topology_destroy(topology); }

Topology Topology::of_this_machine() {
  Topology topology(unloaded_topology());
  hwloc_topology_t handle = topology.handle();
  // Some builds of hwloc have these plugins linked in. The x86 one would visit every processor, and adds
  // nothing to what Linux reports.
  for (const char* component : {"x86", "pci", "cuda", "nvml", "opencl", "gl", "rsmi", "levelzero"}) {
    hwloc_topology_set_components(handle, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  // With the two THISSYSTEM flags, binding still takes effect where a site gives hwloc a file in
  // HWLOC_XMLFILE.
  hwloc_topology_set_flags(handle, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED |
                                       HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                       HWLOC_TOPOLOGY_FLAG_THISSYSTEM_ALLOWED_RESOURCES);
  // Nothing here uses the L1 and L2 caches, and there are some for every core.
  for (const hwloc_obj_type_t type : {HWLOC_OBJ_L1CACHE, HWLOC_OBJ_L2CACHE}) {
    hwloc_topology_set_type_filter(handle, type, HWLOC_TYPE_FILTER_KEEP_NONE);
  }
  // These steps change the binding and the capabilities of their thread, so they get one of their own.
  std::async(std::launch::async, [handle] {
    drop_admin_capability();
    check_hwloc(hwloc_topology_load(handle), "read this machine");
    narrow_to_usable_cpus(handle);
  }).get();
  mark_virtual_functions(handle, system_root());
  name_gpus_and_neighbours(handle);
  return topology;
}

Topology Topology::from_file(const std::filesystem::path& path) {
  const std::string xml = read_text_file(path, max_topology_file_bytes);
  try {
    // hwloc trusts its XML: on a damaged object it may fail an assertion or follow a null pointer.
    if (crashes_or_hangs([&] { from_xml(xml).layout(); })) throw InputError(inconsistent_objects);
    return from_xml(xml);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not a usable hwloc export: {}. Make one with 'lstopo --of xml'",
                                 path.string(), error.what()));
  }
}

Topology Topology::from_xml(const std::string& xml) {
  const std::string plain = plain_hwloc_xml(xml);
  Topology topology(unloaded_topology());
  hwloc_topology_set_flags(topology.handle(), HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  const auto bytes = static_cast<int>(plain.size() + 1);  // hwloc counts the closing null.
  if (hwloc_topology_set_xmlbuffer(topology.handle(), plain.c_str(), bytes) < 0 ||
      hwloc_topology_load(topology.handle()) < 0) {
    throw InputError(inconsistent_objects);
  }
  return topology;
}

std::string Topology::xml() const {
  char* buffer = nullptr;
  int length = 0;
  check_hwloc(hwloc_topology_export_xmlbuffer(handle(), &buffer, &length, 0), "export the topology");
  std::string xml(buffer);
  hwloc_free_xmlbuffer(handle(), buffer);
  return xml;
}

std::string hwloc_version() { return HWLOC_VERSION; }

}  // namespace linksurvey::hardware
