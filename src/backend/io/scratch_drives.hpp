#pragma once

#include <string>
#include <vector>

#include "linksurvey/hardware/io_devices.hpp"
#include "linksurvey/measure/round.hpp"

namespace linksurvey::io {

/// The drives behind the scratch folder, and the share of a round's reads that each of them served.
class ScratchDrives {
 public:
  ScratchDrives() = default;
  explicit ScratchDrives(std::vector<hardware::Disk> disks) : disks_(std::move(disks)) {}

  /// Whether the PCI device at this address is, or leads to, one of these drives.
  bool includes(const std::string& pci) const;
  /// How many reads must be under way at once to keep all the drives busy.
  int readers() const;

  /// These two note how many bytes the kernel has read from each drive, before a round's load and after it.
  /// `share_of` uses the difference.
  void read_counters_before();
  void read_counters_after();

  /// Returns the outcome of the drive at `pci`: the readers' `timelines`, with their bytes scaled down to the
  /// share that this drive served. In a stripe over four drives, that is a quarter. An empty `pci` stands for
  /// all drives together. The outcome is a failure if over a tenth of the reads came from a cache, if this
  /// drive served almost none, or if its share cannot be known.
  measure::Outcome share_of(const std::string& pci, std::vector<measure::Timeline> timelines) const;

 private:
  /// Returns the bytes read from each disk since boot, or unknown_count for a disk that does not count them.
  std::vector<std::int64_t> read_counters() const;

  std::vector<hardware::Disk> disks_;
  std::vector<std::int64_t> before_;
  std::vector<std::int64_t> after_;
};

}  // namespace linksurvey::io
