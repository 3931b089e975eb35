#pragma once

#include <list>
#include <string>
#include <vector>

#include "class_norms.hpp"
#include "linksurvey/check/criteria.hpp"
#include "linksurvey/results/link_path.hpp"
#include "metric_sets.hpp"
#include "peer_stats.hpp"

namespace linksurvey::check {

/// The levels of a class's nodes that ran with the same settings.
struct PeerLevels {
  std::vector<PeerStatsByMetric> gpus;  ///< By place in the class
  std::vector<PeerStatsByMetric> memories;
  int together = 0;  ///< GPUs that were busy in the node-scope figures behind them

  std::string last_job;  ///< The one in which the class was surveyed before, if any
  std::string changes;   ///< To its versions and settings since then, in words
  Shortfall fall;        ///< Of its median since then
};

/// All that a run is held against.
struct References {
  const ClassNorms* norms = nullptr;
  const PeerLevels* peers = nullptr;        ///< Null while their levels are still being found
  const ClassCriteria* criteria = nullptr;  ///< Null where there are none
  const Criteria* waivers = nullptr;

  Tolerance tolerance() const { return criteria == nullptr ? Tolerance{} : criteria->tolerance; }
};

/// A GPU or a NUMA node while it is being judged.
struct Examined {
  Examined();

  int place = -1;
  MetricValues rates;  ///< Less those that say nothing about the hardware
  const PeerStatsByMetric* levels;
  MetricSet covered;                              ///< In any way, by an earlier finding
  MetricSet explained;                            ///< Slow or not, no other cause is sought for these
  std::array<std::int16_t, metric_count> owners;  ///< The finding that answers for a metric, or -1
  MetricValues link_shares;                       ///< What its degraded link leaves of each reference
  MetricValues waived_shares;                     ///< What waivers accept of the rest

  const PeerStats& level(MetricId id) const { return (*levels)[id]; }
  double allowance(MetricId id) const { return link_shares[id] * waived_shares[id]; }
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
  /// What any healthy machine moves over the link that it has, or NaN.
  double physical_floor() const;
};

struct ExaminedMemory : Examined {
  const NumaNode* numa = nullptr;
  bool has_enough_cores = true;
};

/// Whatever it is, a finding fails if a metric that it answers for does. A waived finding answers for none:
/// it only lowers their references, by its own loss.
enum class Effect : std::uint8_t {
  explains,    ///< It answers for these, and later rules do not report them again
  implies,     ///< It answers for these unless a later rule names another cause
  scales,      ///< These are held against what its link allows
  sets_aside,  ///< These say nothing about the hardware
  spoils,      ///< The same, even where it is waived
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
  RuleContext(RuleContext&&) = default;

  const results::RunMetrics& run;
  References references;
  Tolerance tolerance;

  const std::vector<ExaminedGpu>& gpus() const { return gpus_; }
  const std::vector<ExaminedMemory>& memories() const { return memories_; }
  const std::vector<Finding>& findings() const { return findings_; }

  /// Fills in addresses and advice, and applies waivers, the covers of its FindingSpec and `more`.
  void report(Finding finding, const std::vector<Cover>& more = {});
  /// After the last rule: gives each finding the low rates that it answers for, and weighs them.
  void conclude();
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
  std::list<PeerStatsByMetric> own_levels_;  ///< Where its peers' do not apply as they are
};

}  // namespace linksurvey::check
