#include <fmt/format.h>

#include <algorithm>

#include "chassis.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::sim {
namespace {

constexpr int cores_per_socket = 16;
constexpr std::uint64_t socket_memory_bytes = 512 * gib;
constexpr int first_pci_bus = 0x10;
constexpr std::string_view infiniband_pci_class = "0207";
constexpr std::string_view nvme_pci_class = "0108";

int cores_of_numa(const Shape& shape) { return cores_per_socket / shape.numa_per_socket; }

/// Returns a bitmap with `count` bits set from bit `first` on, in hwloc's notation: 32 bits a word, the
/// highest word first. For example, 4 bits from bit 30 give "0x00000003,0xc0000000".
std::string bitmap_text(int first, int count) {
  std::vector<std::uint32_t> words((first + count + 31) / 32);
  for (int bit = first; bit < first + count; ++bit) words[bit / 32] |= 1U << (bit % 32);
  std::string text;
  for (const std::uint32_t word : words)
    text.insert(0, fmt::format("0x{:08x}{}", word, text.empty() ? "" : ","));
  return text;
}

/// Returns the XML attributes that say which processors and NUMA nodes belong to an object.
std::string cpu_and_numa_sets(int first_cpu, int cpus, int first_numa, int numas) {
  return fmt::format(R"(cpuset="{0}" complete_cpuset="{0}" nodeset="{1}" complete_nodeset="{1}")",
                     bitmap_text(first_cpu, cpus), bitmap_text(first_numa, numas));
}

std::string xml_object(std::string_view type, std::string_view attributes, std::string_view children = "") {
  return fmt::format("<object type=\"{}\" {}>\n{}</object>\n", type, attributes, children);
}

std::string xml_info(std::string_view name, std::string_view value) {
  return fmt::format("<info name=\"{}\" value=\"{}\"/>\n", name, value);
}

/// Returns a PCI bridge at `bus`:`device`, with the buses `first` to `last` behind it. `depth` is the number
/// of bridges above it, counting the host bridge.
std::string bridge_xml(int bus, int device, int first, int last, int depth, std::string_view children) {
  return xml_object(
      "Bridge",
      fmt::format(R"(bridge_type="1-1" depth="{}" bridge_pci="0000:[{:02x}-{:02x}]" )"
                  R"(pci_busid="0000:{:02x}:{:02x}.0" pci_type="0604 [0000:0000] [0000:0000] 00")",
                  depth, first, last, bus, device),
      children);
}

std::string gpu_xml(int bus, int position) {
  return xml_object(
      "PCIDev",
      fmt::format(R"(pci_busid="0000:{:02x}:00.0" pci_type="0302 [10de:0000] [10de:0000] a1")", bus),
      xml_info("PCISlot", std::to_string(position + 1)));
}

std::string neighbour_xml(int bus, std::string_view pci_class, std::string_view model) {
  return xml_object(
      "PCIDev",
      fmt::format(R"(pci_busid="0000:{:02x}:00.0" pci_type="{} [0000:0000] [0000:0000] 00")", bus, pci_class),
      xml_info("PCIVendor", "Simulated") + xml_info("PCIDevice", model));
}

int count_uplinks(const Shape& shape) {
  return (shape.gpus + shape.gpus_per_uplink - 1) / shape.gpus_per_uplink;
}

/// Returns the first PCI bus number of an uplink. The uplinks take equal ranges of buses, one after another.
int first_bus_of(const Shape& shape, int uplink) {
  constexpr int root_port_buses = 1;
  // A switch has one bus for its upstream port, and one for all its downstream ports.
  const int switch_buses = shape.is_switched() ? 2 : 0;
  const int device_buses = devices_on_switch(shape);  // Without a switch, this is the one GPU.
  return first_pci_bus + uplink * (root_port_buses + switch_buses + device_buses);
}

/// Returns the XML of each GPU, NIC and drive of one switch. Each gets a bus of its own, from `bus` on.
std::vector<std::string> switched_devices_xml(const Shape& shape, int first_gpu, int bus) {
  std::vector<std::string> devices;
  for (int gpu = first_gpu; gpu < std::min(shape.gpus, first_gpu + shape.gpus_per_uplink); ++gpu)
    devices.push_back(gpu_xml(bus++, gpu));
  if (shape.nic) devices.push_back(neighbour_xml(bus++, infiniband_pci_class, "NIC"));
  if (shape.drive) devices.push_back(neighbour_xml(bus, nvme_pci_class, "drive"));
  return devices;
}

/// Returns the XML of one uplink: a host bridge, its root port, and below that either one GPU or a switch
/// with its devices.
std::string uplink_xml(const Shape& shape, int uplink) {
  const int first_gpu = uplink * shape.gpus_per_uplink;
  const int root_bus = first_bus_of(shape, uplink);
  const int bus_below_root = root_bus + 1;  // Holds the GPU, or the switch's upstream port
  int last_bus = bus_below_root;
  std::string below_root;
  if (shape.is_switched()) {
    // The switch has a downstream port for each device on its internal bus. Each device then has a bus of
    // its own.
    const int internal_bus = root_bus + 2;
    std::string ports;
    last_bus = internal_bus;
    for (int port = 0; const std::string& device : switched_devices_xml(shape, first_gpu, internal_bus + 1)) {
      const int device_bus = internal_bus + 1 + port;
      ports += bridge_xml(internal_bus, port, /*first=*/device_bus, /*last=*/device_bus, /*depth=*/3, device);
      last_bus = device_bus;
      ++port;
    }
    below_root = bridge_xml(bus_below_root, /*device=*/0, internal_bus, last_bus, /*depth=*/2, ports);
  } else {
    below_root = gpu_xml(bus_below_root, first_gpu);
  }
  const std::string root_port =
      bridge_xml(root_bus, /*device=*/1, bus_below_root, last_bus, /*depth=*/1, below_root);
  return xml_object(
      "Bridge",
      fmt::format(R"(bridge_type="0-1" depth="0" bridge_pci="0000:[{:02x}-{:02x}]")", root_bus, last_bus),
      root_port);
}

/// Returns the XML of a NUMA node with its cores and its share of the uplinks.
std::string numa_xml(const Shape& shape, int numa) {
  const int cores = cores_of_numa(shape);
  const std::string sets = cpu_and_numa_sets(numa * cores, cores, numa, /*numas=*/1);
  std::string children =
      xml_object("NUMANode", fmt::format(R"(os_index="{}" {} local_memory="{}")", numa, sets,
                                         socket_memory_bytes / shape.numa_per_socket));
  for (int cpu = numa * cores; cpu < (numa + 1) * cores; ++cpu) {
    const std::string core =
        fmt::format(R"(os_index="{}" {})", cpu, cpu_and_numa_sets(cpu, /*cpus=*/1, numa, /*numas=*/1));
    // Each core has one hardware thread, which hwloc calls a PU, with the same attributes.
    children += xml_object("Core", core, xml_object("PU", core));
  }
  const int uplinks = count_uplinks(shape);
  for (int uplink = 0; uplink < uplinks; ++uplink) {
    // The uplinks are spread evenly over the NUMA nodes.
    const int numa_of_uplink = uplink * shape.sockets * shape.numa_per_socket / uplinks;
    if (numa_of_uplink == numa) children += uplink_xml(shape, uplink);
  }
  // If a socket has several NUMA nodes, hwloc needs a Group around each to tell what is near it.
  return shape.numa_per_socket == 1 ? children : xml_object("Group", sets, children);
}

std::string socket_xml(const Shape& shape, int socket) {
  const int first_numa = socket * shape.numa_per_socket;
  const int cores = cores_of_numa(shape);
  std::string children = xml_info("CPUModel", "Simulated CPU");
  for (int numa = first_numa; numa < first_numa + shape.numa_per_socket; ++numa)
    children += numa_xml(shape, numa);
  const std::string sets =
      cpu_and_numa_sets(first_numa * cores, shape.numa_per_socket * cores, first_numa, shape.numa_per_socket);
  return xml_object("Package", fmt::format(R"(os_index="{}" {})", socket, sets), children);
}

}  // namespace

int devices_on_switch(const Shape& shape) {
  return shape.gpus_per_uplink + (shape.nic ? 1 : 0) + (shape.drive ? 1 : 0);
}

int last_bus_of(const Shape& shape) {
  const int first_unused_bus = first_bus_of(shape, /*uplink=*/count_uplinks(shape));
  return first_unused_bus - 1;
}

std::string shape_xml(const Shape& shape) {
  std::string sockets;
  for (int socket = 0; socket < shape.sockets; ++socket) sockets += socket_xml(shape, socket);
  const int numas = shape.sockets * shape.numa_per_socket;
  const int cpus = numas * cores_of_numa(shape);
  const std::string attributes =
      fmt::format(R"(os_index="0" {} allowed_cpuset="{}" allowed_nodeset="{}")",
                  cpu_and_numa_sets(/*first_cpu=*/0, cpus, /*first_numa=*/0, numas), bitmap_text(0, cpus),
                  bitmap_text(0, numas));
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n"
      "<topology version=\"2.0\">\n{}</topology>\n",
      xml_object("Machine", attributes, sockets));
}

}  // namespace linksurvey::sim
