#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "linksurvey/model/ids.hpp"

namespace linksurvey::hardware {

struct Shortage {
  std::string where;  ///< Such as "NUMA node 1" or "the machine"
  std::uint64_t free_bytes = 0;
};

/// The memory that this process can still have on one NUMA node. Page cache counts as free, and a limit that
/// cannot be read is ignored. `root` holds sys/ and proc/.
class FreeMemory {
 public:
  explicit FreeMemory(NumaId numa, std::filesystem::path root = "/");

  /// Checks whether `bytes` are free on the NUMA node, on the machine, and within the limits of the process's
  /// cgroups, in that order. Returns the first place that has too little, or nothing if all have enough.
  std::optional<Shortage> shortage(std::uint64_t bytes) const;

 private:
  NumaId numa_;
  std::filesystem::path root_;
  /// The kernel's reserve on the NUMA node. It is read only once, because /proc/zoneinfo is long.
  std::uint64_t reserved_bytes_;
};

}  // namespace linksurvey::hardware
