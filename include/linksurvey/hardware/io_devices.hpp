#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "linksurvey/model/node.hpp"

// NICs and drives as sysfs shows them. Nothing here needs root, throws or opens a device.

namespace linksurvey::hardware {

/// Adds the kernel's name for a NIC or drive, its link, and what both ends of that link support.
void describe_neighbour(Neighbour& neighbour, const std::filesystem::path& root = "/");

struct RdmaPort {
  std::string device;  ///< Such as mlx5_0
  int number = 0;
};

/// Returns the first active InfiniBand or RoCE port of a PCI function, or nothing if it has none. iWARP and
/// EFA ports do not count, because the load of `beside` connects a port to itself in a way that they do not
/// support.
std::optional<RdmaPort> active_rdma_port(const std::string& pci, const std::filesystem::path& root = "/");

/// A whole block device that is not made of other block devices.
struct Disk {
  std::filesystem::path folder;  ///< Its folder under sys/devices

  bool is_attached_to(const std::string& pci) const;
  /// Returns the bytes that all processes have read from the disk since boot. It is unknown_count where the
  /// kernel's I/O statistics are turned off.
  std::int64_t bytes_read() const;
};

/// The disks that hold a file system, through partitions, RAID, LVM and NVMe multipath. There are none for a
/// file system that has no block device of its own, such as NFS, tmpfs, Btrfs or ZFS.
std::vector<Disk> disks_behind(dev_t file_system, const std::filesystem::path& root = "/");

}  // namespace linksurvey::hardware
