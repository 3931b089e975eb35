#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "linksurvey/model/gpu.hpp"

namespace linksurvey::hardware {

struct AerCounts {
  std::int64_t correctable = unknown_count;
  std::int64_t uncorrectable = unknown_count;
};

/// The path from one PCI device up to its root port, as sysfs shows it.
class PciPath {
 public:
  PciPath(const std::string& pci, std::filesystem::path root);

  /// The number of links, which is at least 1. Each link has two addresses, so a GPU behind one switch has
  /// four addresses and two links. A GPU whose port is hidden has one address and one link.
  int hop_count() const { return static_cast<int>(addresses_.size() + 1) / 2; }

  /// Reads the hop at `depth`, where 0 is the device's own link: its two ends and what they support. The
  /// present link is stored as `idle`, and the present error counts as those before the run.
  Hop describe(int depth) const;

  /// Returns the speed and width at which the hop at `depth` runs now.
  PcieLink trained_link(int depth) const;

  /// Returns the PCIe errors that the hop at `depth` has had since boot. The counts of its two ends are
  /// added, since each end counts only the errors that it receives. If the firmware handles errors, the
  /// kernel's counters may never move, and so a zero is given as unknown.
  AerCounts errors(int depth) const;

  /// Returns the name of the physical slot that holds the device. If the device is in none, it is the slot of
  /// the nearest port above the device that is in one. The name is empty if there is no such slot.
  std::string slot() const;

 private:
  bool kernel_owns_aer() const;
  /// The addresses at the two ends of a link. The upper one is empty if sysfs shows no port there.
  std::string lower_end(int depth) const;
  std::string upper_end(int depth) const;
  /// Reads one sysfs file of the device at `pci`. An empty `pci`, which stands for a hidden port, gives an
  /// empty text.
  std::string attribute(const std::string& pci, const std::string& name) const;
  PcieLink link_of(const std::string& pci, const std::string& kind) const;

  std::filesystem::path root_;
  /// The device, then each port above it. Behind one switch they are: the GPU, the switch's downstream port,
  /// its upstream port, and the root port. So each pair of them is one link.
  std::vector<std::string> addresses_;
};

}  // namespace linksurvey::hardware
