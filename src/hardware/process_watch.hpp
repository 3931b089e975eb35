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

  /// Stores in `gpu` the highest number of other people's processes at any noted moment, and their names. The
  /// MPS server and a desktop do not count. If nothing was noted, `gpu` is left as it is.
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
