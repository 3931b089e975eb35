#pragma once

#include <set>
#include <vector>

#include "nvml.hpp"

namespace linksurvey::hardware {

/// Finds other people's processes on a GPU. It goes by the number of processes, because in a container NVML
/// may give the host's process ids, which cannot be matched with the survey's own.
class ProcessWatch {
 public:
  /// Records the processes that NVML lists at one moment. `own_ranks` of them are the survey's.
  void note(std::vector<GpuProcess> listed, int own_ranks);

  /// Stores the most that were foreign at one time, and their names.
  void report(GpuRecord& gpu) const;

 private:
  struct Sighting {
    std::vector<GpuProcess> listed;
    int own_ranks = 0;
  };

  void recognise_unnamed_mps_server(const std::vector<GpuProcess>& listed);

  std::vector<Sighting> sightings_;
  std::set<unsigned> mps_servers_;
};

}  // namespace linksurvey::hardware
