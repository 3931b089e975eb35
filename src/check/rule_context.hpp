#pragma once

#include <string>
#include <vector>

#include "class_norms.hpp"
#include "linksurvey/check/criteria.hpp"
#include "linksurvey/results/link_path.hpp"
#include "peer_stats.hpp"

namespace linksurvey::check {

/// The levels of a class's nodes that ran with the same settings.
struct PeerLevels {
  std::vector<PeerStatsByMetric> gpus;  ///< By place in the class
  std::vector<PeerStatsByMetric> memories;
  int together = 0;  ///< GPUs that were busy in the node-scope figures behind them
};

/// All that a run is held against.
struct References {
  const ClassNorms* norms = nullptr;
  const PeerLevels* peers = nullptr;        ///< Null while their levels are still being found
  const ClassCriteria* criteria = nullptr;  ///< Null where there are none
  bool criteria_match_nothing = false;
};

/// A GPU or a NUMA node while it is being judged.
struct Examined {
  int place = -1;
  results::MetricValues rates;   ///< Less those that say nothing about the hardware
  results::MetricSet explained;  ///< Slow or not, an earlier finding accounts for these
  PeerStatsByMetric levels;

  /// NaN where it is explained.
  double open_rate(results::MetricId id) const { return explained[id] ? unknown_quantity : rates[id]; }
  results::MetricValues open_rates() const;
  void discard(const results::MetricSet& figures);
};

struct ExaminedGpu : Examined {
  GpuPosition position{};
  const GpuRecord* record = nullptr;
  const results::GpuMetrics* metrics = nullptr;
  results::LinkPath path;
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
struct RuleContext {
  RuleContext(const results::RunMetrics& metrics, const References& against);

  const results::RunMetrics& run;
  References references;
  Tolerance tolerance;
  std::vector<ExaminedGpu> gpus;
  std::vector<ExaminedMemory> memories;
  std::vector<Finding> findings;

  /// Fills in the addresses of its GPUs, unless it has some.
  void report(Finding finding);
  bool has_found(FindingCode code) const;

  template <class Predicate>
  GpuList gpus_where(Predicate wanted) const {
    GpuList positions;
    for (const ExaminedGpu& gpu : gpus) {
      if (wanted(gpu)) positions.push_back(gpu.position);
    }
    return positions;
  }
  /// The GPUs that share an uplink with this one, itself included.
  GpuList group_of(const ExaminedGpu& gpu) const;
  GpuList gpus_of_socket(int socket) const;
  /// Those that have a GPU.
  std::vector<int> sockets() const;
};

/// The figures that rules explain or discard together.
struct MetricSets {
  results::MetricSet all;
  results::MetricSet host_link;
  results::MetricSet device;
  results::MetricSet host_memory;
  results::MetricSet far;
  results::MetricSet together;  ///< Pair and node scope
  results::MetricSet node_scope;
  results::MetricSet both_ways;
  results::MetricSet overlapped;
  results::MetricSet pipeline;
  results::MetricSet held_against_peers;  ///< The rest is judged only where criteria ask
  std::array<results::MetricId, 2> solo_near_copies;
};
const MetricSets& metric_sets();

/// "25.5 GB/s".
std::string rate_words(double bytes_per_second);

}  // namespace linksurvey::check
