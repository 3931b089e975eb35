#include "free_memory.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <vector>

#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::hardware {
namespace {

/// Reads a file of named sizes, and converts them to bytes. Its lines are like "MemAvailable: 12 kB",
/// "Node 0 MemFree: 12 kB" or "active_file 4096".
std::map<std::string, std::uint64_t> read_byte_counts(const std::filesystem::path& path) {
  std::map<std::string, std::uint64_t> counts;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> words = split(line, " :");
    // A NUMA node's lines start with two extra words, such as "Node 0".
    const std::size_t name_at = line.starts_with("Node ") ? 2 : 0;
    if (words.size() < name_at + 2) continue;
    const std::uint64_t number = std::strtoull(words[name_at + 1].c_str(), nullptr, 10);
    counts[words[name_at]] = words.back() == "kB" ? number * kib : number;
  }
  return counts;
}

/// Reads a file that holds one number. Returns nothing if the file is absent, or says "max" for no limit.
std::optional<std::uint64_t> read_byte_count(const std::filesystem::path& path) {
  std::uint64_t value = 0;
  if (std::ifstream(path) >> value) return value;
  return std::nullopt;
}

/// The largest of the words that are numbers, or 0 if none is. {"protection:", "0", "250"} gives 250.
std::uint64_t largest_number(const std::vector<std::string>& words) {
  std::uint64_t largest = 0;
  for (const std::string& word : words)
    largest = std::max<std::uint64_t>(largest, std::strtoull(word.c_str(), nullptr, 10));
  return largest;
}

/// Returns the bytes of a NUMA node that count as free, but that the kernel gives to no process. As for
/// MemAvailable, each zone of the node reserves its "high" pages plus its largest "protection", but at most
/// its "managed" pages. This zone of /proc/zoneinfo reserves 900 + 250 pages:
///
///     Node 0, zone   DMA32
///             high     900
///             managed  400000
///             protection: (0, 0, 250, 250)
std::uint64_t kernel_reserve(NumaId numa, const std::filesystem::path& root) {
  std::uint64_t reserved_pages = 0;
  std::uint64_t high = 0;
  std::uint64_t managed = 0;
  bool in_node = false;
  std::ifstream file(root / "proc/zoneinfo");
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("Node ")) in_node = line.starts_with(fmt::format("Node {},", numa));
    if (!in_node) continue;
    const std::vector<std::string> words = split(line, " (,)");
    if (words.size() < 2) continue;
    const std::uint64_t pages = largest_number(words);
    if (words[0] == "high") high = pages;
    if (words[0] == "managed") managed = pages;
    // This line is the last of the three in each zone, so the zone's reserve is now known.
    if (words[0] == "protection:") reserved_pages += std::min(managed, high + pages);
  }
  return reserved_pages * sysconf(_SC_PAGESIZE);
}

/// The names that differ between cgroup v1 and v2.
struct CgroupVersion {
  const char* controller;  ///< As /proc/self/cgroup names it
  const char* mount;
  const char* limit_file;
  const char* usage_file;
  std::string stat_prefix;  ///< Starts the names of the entries in memory.stat that include child cgroups
};

/// The folders of the process's memory cgroup and of all above it, the outermost first. The line
/// "0::/slurm/job_7" in /proc/self/cgroup gives sys/fs/cgroup, sys/fs/cgroup/slurm and
/// sys/fs/cgroup/slurm/job_7. A container sees its own cgroup as the first of these.
std::vector<std::filesystem::path> cgroup_folders(const std::filesystem::path& root,
                                                  const CgroupVersion& version) {
  std::vector<std::filesystem::path> folders{root / version.mount};
  const std::string marker = fmt::format(":{}:/", version.controller);
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const std::size_t found = line.find(marker);
    if (found == std::string::npos) continue;
    for (const std::string& name : split(line.substr(found + marker.size()), "/")) {
      folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

/// Returns the shortage in the outermost of the process's cgroups that has less than `bytes` left under its
/// memory limit. Returns nothing if they all have enough, or if none has a limit.
std::optional<Shortage> find_cgroup_shortage(const std::filesystem::path& root, const CgroupVersion& version,
                                             std::uint64_t bytes) {
  for (const std::filesystem::path& folder : cgroup_folders(root, version)) {
    const std::optional<std::uint64_t> limit = read_byte_count(folder / version.limit_file);
    if (!limit) continue;
    const std::uint64_t used = read_byte_count(folder / version.usage_file).value_or(0);
    std::uint64_t free = *limit - std::min(*limit, used);
    if (free >= bytes) continue;
    // The page cache is added to the free memory, because the usage includes it and the kernel can drop it.
    auto stat = read_byte_counts(folder / "memory.stat");
    free += stat[version.stat_prefix + "active_file"] + stat[version.stat_prefix + "inactive_file"];
    if (free < bytes) {
      return Shortage{"the memory limit of the job or container (under Slurm, --mem=0 lifts it)", free};
    }
  }
  return std::nullopt;
}

}  // namespace

FreeMemory::FreeMemory(NumaId numa, std::filesystem::path root)
    : numa_(numa), root_(std::move(root)), reserved_bytes_(kernel_reserve(numa, root_)) {}

std::optional<Shortage> FreeMemory::shortage(std::uint64_t bytes) const {
  auto node = read_byte_counts(root_ / fmt::format("sys/devices/system/node/node{}/meminfo", numa_));
  // The NUMA node is skipped if its file is absent, or if a sandbox has invented it with nothing but zeros.
  if (node["MemTotal"] > 0) {
    // The kernel can free only part of the reclaimable slab. Like MemAvailable, this counts half of it.
    std::uint64_t free =
        node["MemFree"] + node["Active(file)"] + node["Inactive(file)"] + node["SReclaimable"] / 2;
    free -= std::min(free, reserved_bytes_);
    if (free < bytes) return Shortage{fmt::format("NUMA node {}", numa_), free};
  }
  auto machine = read_byte_counts(root_ / "proc/meminfo");
  if (machine.contains("MemAvailable") && machine["MemAvailable"] < bytes) {
    return Shortage{"the machine", machine["MemAvailable"]};
  }
  const CgroupVersion cgroup_v2{.controller = "",
                                .mount = "sys/fs/cgroup",
                                .limit_file = "memory.max",
                                .usage_file = "memory.current",
                                .stat_prefix = ""};
  const CgroupVersion cgroup_v1{.controller = "memory",
                                .mount = "sys/fs/cgroup/memory",
                                .limit_file = "memory.limit_in_bytes",
                                .usage_file = "memory.usage_in_bytes",
                                .stat_prefix = "total_"};
  if (auto found = find_cgroup_shortage(root_, cgroup_v2, bytes)) return found;
  return find_cgroup_shortage(root_, cgroup_v1, bytes);
}

}  // namespace linksurvey::hardware
