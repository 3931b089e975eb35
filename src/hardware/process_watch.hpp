#pragma once

#include <set>
#include <vector>

#include "nvml.hpp"

namespace linksurvey::hardware {

/// Tells other people's processes on a GPU from the survey's, by count, since the ids may be a host's.
class ProcessWatch {
 public:
  /// `own_ranks` of the listed processes are the survey's.
  void note(std::vector<GpuProcess> listed, int own_ranks);

  /// Stores the most that were foreign at one time, and their names.
  void report(GpuRecord& gpu) const;

 private:
  struct Sighting {
    std::vector<GpuProcess> listed;
    int own_ranks = 0;
  };

  std::vector<Sighting> sightings_;
  std::set<unsigned> mps_servers_;
};

}  // namespace linksurvey::hardware
