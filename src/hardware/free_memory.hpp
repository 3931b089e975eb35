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

  /// Returns the first of the NUMA node, the machine and the process's cgroups that has less than `bytes`
  /// free. Returns nothing if they all have enough.
  std::optional<Shortage> shortage(std::uint64_t bytes) const;

 private:
  NumaId numa_;
  std::filesystem::path root_;
  std::uint64_t reserved_bytes_;  ///< Read once: its file is long, with a section for each processor
};

}  // namespace linksurvey::hardware
