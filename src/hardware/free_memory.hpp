#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "linksurvey/model/ids.hpp"

namespace linksurvey::hardware {

struct Shortage {
  std::string where;  ///< "NUMA node 1", "the job's memory limit"
  std::uint64_t free_bytes = 0;
};

/// What keeps this process from having `bytes` more on that NUMA node: the node, the machine or a cgroup.
/// Page cache counts as free, and what cannot be read is no limit. `root` holds sys/ and proc/.
std::optional<Shortage> find_shortage(NumaId numa, std::uint64_t bytes,
                                      const std::filesystem::path& root = "/");

}  // namespace linksurvey::hardware
