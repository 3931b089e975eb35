#include "scratch_drives.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace linksurvey::io {
namespace {

constexpr int readers_per_disk = 8;
constexpr int least_readers = 16;
constexpr int most_readers = 64;
/// If the drives served less than this share of the reads, the rest came from a cache in host memory.
constexpr double least_share_from_drives = 0.9;
/// A drive that served less than this share holds no part of the file, and was read by another program.
constexpr double least_share_of_a_drive = 0.005;

double total_bytes(const std::vector<measure::Timeline>& timelines) {
  double bytes = 0;
  for (const measure::Timeline& timeline : timelines) bytes += timeline.unit_bytes * timeline.ends.size();
  return bytes;
}

}  // namespace

bool ScratchDrives::includes(const std::string& pci) const {
  return std::ranges::any_of(disks_, [&](const hardware::Disk& disk) { return disk.is_attached_to(pci); });
}

int ScratchDrives::readers() const {
  return std::clamp(readers_per_disk * static_cast<int>(disks_.size()), least_readers, most_readers);
}

void ScratchDrives::read_counters_before() { before_ = read_counters(); }

void ScratchDrives::read_counters_after() { after_ = read_counters(); }

std::vector<std::int64_t> ScratchDrives::read_counters() const {
  std::vector<std::int64_t> counters;
  counters.reserve(disks_.size());
  for (const hardware::Disk& disk : disks_) counters.push_back(disk.bytes_read());
  return counters;
}

measure::Outcome ScratchDrives::share_of(const std::string& pci,
                                         std::vector<measure::Timeline> timelines) const {
  const bool means_all_drives = pci.empty();
  const bool has_counters = !disks_.empty() && std::ranges::count(before_, unknown_count) == 0 &&
                            std::ranges::count(after_, unknown_count) == 0;
  if (!has_counters) {
    // Without counters, the share is known only if it must be 100%. A cache then goes unnoticed.
    const bool served_all_reads = means_all_drives || disks_.size() == 1;
    if (served_all_reads) return {.timelines = std::move(timelines)};
    return {Cause::no_load, "the kernel does not count each drive's reads: set queue/iostats to 1 in sysfs"};
  }

  double bytes_from_all_drives = 0;
  double bytes_from_this_drive = 0;
  for (std::size_t index = 0; index < disks_.size(); ++index) {
    const auto bytes = static_cast<double>(after_[index] - before_[index]);
    bytes_from_all_drives += bytes;
    if (means_all_drives || disks_[index].is_attached_to(pci)) bytes_from_this_drive += bytes;
  }
  const double share_not_cached = bytes_from_all_drives / total_bytes(timelines);
  if (share_not_cached < least_share_from_drives) {
    return {Cause::no_load,
            fmt::format("only {:.0f}% of the reads came from a drive, and the rest from a cache",
                        100 * share_not_cached)};
  }
  const double share_of_this_drive = bytes_from_this_drive / bytes_from_all_drives;
  if (share_of_this_drive < least_share_of_a_drive)
    return {Cause::no_load,
            "the scratch file was read from the volume's other drives, and not from this one"};
  for (measure::Timeline& timeline : timelines) timeline.unit_bytes *= share_of_this_drive;
  return {.timelines = std::move(timelines)};
}

}  // namespace linksurvey::io
