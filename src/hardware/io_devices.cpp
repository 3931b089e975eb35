#include "linksurvey/hardware/io_devices.hpp"

#include <fmt/format.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <set>

#include "kernel_files.hpp"
#include "linksurvey/support/text.hpp"
#include "pci_path.hpp"

namespace linksurvey::hardware {
namespace {

using Path = std::filesystem::path;

/// The path with its symbolic links followed. It is empty if one of them leads nowhere.
Path resolved(const Path& path) {
  std::error_code absent;
  return std::filesystem::canonical(path, absent);
}

/// Whether one of the folders in the path is named after this PCI address.
bool lies_under(const Path& device_folder, const std::string& pci) {
  return std::ranges::find(device_folder, Path(pci)) != device_folder.end();
}

/// Returns the entries of sys/class/`device_class` that belong to a PCI function. For a NIC and the class
/// "net", one could be sys/class/net/eth0.
std::vector<Path> class_entries_of(const std::string& pci, const char* device_class, const Path& root) {
  std::vector<Path> entries = entries_of(root / "sys/class" / device_class);
  std::erase_if(entries, [&](const Path& entry) {
    // A Soft-RoCE device has no place on the bus. Its file "parent" names the network interface that it runs
    // on, and that interface's place is used.
    const std::string interface = read_attribute(entry / "parent");
    const Path on_bus = interface.empty() ? entry : root / "sys/class/net" / interface;
    return !lies_under(resolved(on_bus), pci);
  });
  return entries;
}

/// The name that users know a NIC or drive by, such as "mlx5_0", "eth0" or "nvme1". It is empty if there is
/// none.
std::string kernel_name(const std::string& pci, const Path& root) {
  for (const char* device_class : {"infiniband", "net", "nvme", "block"}) {
    const std::vector<Path> entries = class_entries_of(pci, device_class, root);
    if (!entries.empty()) return entries.front().filename();
  }
  return "";
}

/// Whether an RDMA port is up, and runs InfiniBand or Ethernet. The state of a port that is up reads "4:
/// ACTIVE".
bool is_active_infiniband_or_ethernet(const Path& port) {
  const std::string link_layer = read_attribute(port / "link_layer");
  return read_attribute(port / "state").ends_with(": ACTIVE") &&
         (link_layer == "InfiniBand" || link_layer == "Ethernet");
}

/// Returns the block devices behind an NVMe multipath disk, one for each controller. For example, the I/O of
/// the virtual disk nvme1n2 goes to nvme1c0n2 and nvme1c1n2. Any other disk has none.
std::vector<Path> nvme_paths_of(const Path& disk, const Path& root) {
  const bool is_multipath = disk.parent_path().filename().string().starts_with("nvme-subsys");
  if (!is_multipath) return {};
  const std::string name = disk.filename();
  const std::size_t last_n = name.rfind('n');
  const std::string prefix = name.substr(0, last_n) + "c";  // "nvme1c"
  const std::string suffix = name.substr(last_n);           // "n2"
  std::vector<Path> paths = entries_of(root / "sys/class/block");
  std::erase_if(paths, [&](const Path& path) {
    const std::string other = path.filename();
    return !other.starts_with(prefix) || !other.ends_with(suffix);
  });
  return paths;
}

/// Adds to `disks` the whole disks that a block device is made of. A partition stands for the disk that holds
/// it. A RAID, LVM or NVMe multipath device stands for its components. A device without components is itself
/// a disk.
void collect_disks(const Path& block_device, const Path& root, std::set<Path>& disks) {
  Path folder = resolved(block_device);
  if (folder.empty()) return;
  if (is_present(folder / "partition")) folder = folder.parent_path();
  std::vector<Path> components = entries_of(folder / "slaves");
  if (components.empty()) components = nvme_paths_of(folder, root);
  if (components.empty()) disks.insert(folder);
  for (const Path& component : components) collect_disks(component, root, disks);
}

}  // namespace

void describe_neighbour(Neighbour& neighbour, const Path& root) {
  const Hop own = PciPath(neighbour.pci, root).describe(/*depth=*/0);
  neighbour.name = kernel_name(neighbour.pci, root);
  neighbour.link = own.idle;
  neighbour.supported = own.lower_supported;
  neighbour.port_supported = own.upper_supported;
}

std::optional<RdmaPort> active_rdma_port(const std::string& pci, const Path& root) {
  for (const Path& device : class_entries_of(pci, "infiniband", root)) {
    // InfiniBand and RoCE devices have the type "1: CA", for channel adapter. iWARP and EFA have other types.
    if (!read_attribute(device / "node_type").ends_with(": CA")) continue;
    for (const Path& port : entries_of(device / "ports")) {
      if (is_active_infiniband_or_ethernet(port))
        return RdmaPort{device.filename(), static_cast<int>(count_in(port.filename().string()))};
    }
  }
  return std::nullopt;
}

bool Disk::is_attached_to(const std::string& pci) const { return lies_under(folder, pci); }

std::int64_t Disk::bytes_read() const {
  // The kernel counts in units of 512 bytes, whatever the disk's own sector size is.
  constexpr std::int64_t sector_bytes = 512;
  constexpr std::size_t sectors_read_field = 2;
  const std::vector<std::string> fields = split(read_attribute(folder / "stat"), " ");
  if (fields.size() <= sectors_read_field || read_attribute(folder / "queue/iostats") == "0")
    return unknown_count;
  return sector_bytes * count_in(fields[sectors_read_field]);
}

std::vector<Disk> disks_behind(dev_t file_system, const Path& root) {
  std::set<Path> folders;
  collect_disks(root / fmt::format("sys/dev/block/{}:{}", major(file_system), minor(file_system)), root,
                folders);
  std::vector<Disk> disks;
  disks.reserve(folders.size());
  for (const Path& folder : folders) disks.push_back({folder});
  return disks;
}

}  // namespace linksurvey::hardware
