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

/// The way from one PCI device up to its root port, as sysfs shows it.
class PciPath {
 public:
  PciPath(const std::string& pci, std::filesystem::path root);

  /// At least the device's own link. The inside of a switch is not a link.
  int hop_count() const { return static_cast<int>(addresses_.size() + 1) / 2; }

  /// Its two ends and what they support, with its state and counters now as those before any load.
  Hop describe(int depth) const;
  PcieLink trained_link(int depth) const;

  /// Of both ends together, since an error is counted by the end that receives it. Where the
  /// firmware handles errors, the kernel's counters exist and may never move, so a zero is unknown.
  AerCounts errors(int depth) const;

  /// The name of the nearest physical slot.
  std::string slot() const;

 private:
  bool kernel_owns_aer() const;
  std::string lower_end(int depth) const;
  std::string upper_end(int depth) const;
  std::string attribute(const std::string& pci, const std::string& name) const;
  PcieLink link_of(const std::string& pci, const std::string& kind) const;

  std::filesystem::path root_;
  std::vector<std::string> addresses_;  ///< The device, then each port above it
};

}  // namespace linksurvey::hardware
