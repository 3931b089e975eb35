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
  MetricValues rates;   ///< Less those that say nothing about the hardware
  MetricSet explained;  ///< Slow or not, an earlier finding accounts for these
  PeerStatsByMetric levels;

  /// NaN where it is explained.
  double open_rate(MetricId id) const { return explained[id] ? unknown_quantity : rates[id]; }
};

struct ExaminedGpu : Examined {
  GpuPosition position{};
  const GpuRecord* record = nullptr;
  const results::GpuMetrics* metrics = nullptr;
  results::LinkPath path;
  std::vector<FindingCode> named_by;
  bool levels_from_own_node = false;

  bool has(FindingCode code) const { return std::ranges::count(named_by, code) > 0; }
  /// Its own link, as a finding about its rates names it.
  std::optional<HopAtFault> own_hop() const;
  /// Of the link that it should have, or NaN. A link that is only limited is taken as it is.
  double link_rate() const;
};

struct ExaminedMemory : Examined {
  const NumaNode* numa = nullptr;
};

enum class Effect : std::uint8_t {
  explains,    ///< Later rules do not report these again
  sets_aside,  ///< These say nothing about the hardware
  swaps_near_and_far,
};

/// Seen from a finding's GPUs.
enum class Reach : std::uint8_t {
  its_gpus,
  their_uplinks,
  all_gpus,
  its_memory,     ///< Its NUMA node, or else those of its GPUs' socket
  its_far_users,  ///< The GPUs for which that memory is far
  all_memory,
};

/// Metrics that a finding accounts for.
struct Cover {
  Effect effect;
  Reach reach;
  MetricSet metrics;
  GpuList gpus = {};  ///< Where they are not the finding's own
};

/// One run on its way through the rules, which only read it and report.
class RuleContext {
 public:
  RuleContext(const results::RunMetrics& metrics, const References& against);

  const results::RunMetrics& run;
  References references;
  Tolerance tolerance;

  const std::vector<ExaminedGpu>& gpus() const { return gpus_; }
  const std::vector<ExaminedMemory>& memories() const { return memories_; }
  const std::vector<Finding>& findings() const { return findings_; }

  /// Fills in addresses and advice, and applies the covers of its FindingSpec and `more`.
  void report(Finding finding, const std::vector<Cover>& more = {});
  /// For slow metrics that another finding has named the cause of.
  void leave_to_other_finding(const GpuList& gpus, const MetricSet& metrics);
  bool has_found(FindingCode code) const;

  template <class Predicate>
  GpuList gpus_where(Predicate wanted) const {
    GpuList positions;
    for (const ExaminedGpu& gpu : gpus_) {
      if (wanted(gpu)) positions.push_back(gpu.position);
    }
    return positions;
  }
  /// The GPUs that share an uplink with this one, itself included.
  GpuList group_of(const ExaminedGpu& gpu) const;
  GpuList gpus_of_socket(int socket) const;
  /// Those that have a GPU.
  std::vector<int> sockets() const;

 private:
  void take_peer_levels(const PeerLevels& peers);
  void level_by_own_node();
  std::vector<Examined*> reached_by(const Cover& cover, const Finding& finding);

  std::vector<ExaminedGpu> gpus_;
  std::vector<ExaminedMemory> memories_;
  std::vector<Finding> findings_;
};

/// The metrics that findings cover together.
struct MetricSets {
  MetricSet all;
  MetricSet host_link;
  MetricSet device;
  MetricSet host_memory;
  MetricSet solo_link;
  MetricSet far;
  MetricSet with_far_form;  ///< Near ones
  MetricSet together;       ///< Pair and node scope
  MetricSet node_scope;
  MetricSet both_ways;
  MetricSet overlapped;
  MetricSet pipeline;
  MetricSet held_against_peers;  ///< The rest is judged only where criteria ask
  std::array<MetricId, 2> solo_near_copies;
};
const MetricSets& metric_sets();

MetricId far_counterpart(MetricId near);

/// "25.5 GB/s".
std::string rate_words(double bytes_per_second);

}  // namespace linksurvey::check
