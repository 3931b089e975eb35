#pragma once

#include <string>
#include <vector>

#include "class_norms.hpp"
#include "levels.hpp"
#include "link_path.hpp"
#include "linksurvey/judge/criteria.hpp"

namespace linksurvey {

/// The levels of a class's nodes that ran with the same settings.
struct PeerLevels {
  std::vector<Levels> gpus;  ///< By place in the class
  std::vector<Levels> memories;
  int together = 0;  ///< GPUs that were busy in the node-scope figures behind them
};

/// All that a run is held against.
struct Yardsticks {
  const ClassNorms* norms = nullptr;
  const PeerLevels* peers = nullptr;        ///< Null while their levels are still being found
  const ClassCriteria* criteria = nullptr;  ///< Null where there are none
  bool criteria_match_nothing = false;
};

/// A GPU or a NUMA node while it is being judged.
struct Examined {
  int place = -1;
  FigureValues rates;   ///< Less those that say nothing about the hardware
  FigureSet explained;  ///< Slow or not, an earlier finding accounts for these
  Levels levels;

  /// NaN where it is explained.
  double open_rate(FigureId id) const { return explained[id] ? unknown_quantity : rates[id]; }
  FigureValues open_rates() const;
  void discard(const FigureSet& figures);
};

struct ExaminedGpu : Examined {
  int position = 0;
  const GpuRecord* record = nullptr;
  const GpuDigest* digest = nullptr;
  LinkPath path;
  bool disturbed = false;  ///< Itself, or a GPU on its uplink
  bool link_degraded = false;
  bool levels_from_own_node = false;

  /// Of the link that it should have, or NaN. A link that is only limited is taken as it is.
  double link_rate() const;
};

struct ExaminedMemory : Examined {
  const NumaNode* numa = nullptr;
};

/// One run on its way through the rules.
struct Inquiry {
  Inquiry(const DigestedRun& digest, const Yardsticks& against);

  const DigestedRun& run;
  Yardsticks yardsticks;
  Tolerance tolerance;
  std::vector<ExaminedGpu> gpus;
  std::vector<ExaminedMemory> memories;
  std::vector<Finding> findings;

  /// Fills in the addresses of its GPUs, unless it has some.
  void report(Finding finding);
  bool has_found(FindingCode code) const;

  template <class Predicate>
  std::vector<int> gpus_where(Predicate wanted) const {
    std::vector<int> positions;
    for (const ExaminedGpu& gpu : gpus) {
      if (wanted(gpu)) positions.push_back(gpu.position);
    }
    return positions;
  }
  /// The GPUs that share an uplink with this one, itself included.
  std::vector<int> group_of(const ExaminedGpu& gpu) const;
  std::vector<int> gpus_of_socket(int socket) const;
  /// Those that have a GPU.
  std::vector<int> sockets() const;
};

/// The figures that rules explain or discard together.
struct FigureSets {
  FigureSet all;
  FigureSet host_link;
  FigureSet device;
  FigureSet host_memory;
  FigureSet far;
  FigureSet together;  ///< Pair and node scope
  FigureSet node_scope;
  FigureSet both_ways;
  FigureSet overlapped;
  FigureSet pipeline;
  FigureSet held_against_peers;  ///< The rest is judged only where criteria ask
  std::array<FigureId, 2> solo_near_copies;
};
const FigureSets& figure_sets();

/// "25.5 GB/s".
std::string rate_words(double bytes_per_second);

}  // namespace linksurvey
