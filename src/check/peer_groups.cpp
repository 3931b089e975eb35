#include "peer_groups.hpp"

#include <algorithm>
#include <utility>

#include "finding_specs.hpp"

namespace linksurvey::check {
namespace {

int usual_gpus_together(std::span<const results::RunMetrics* const> runs) {
  std::vector<int> counts;
  for (const results::RunMetrics* run : runs) {
    if (run->most_together > 0) counts.push_back(run->most_together);
  }
  std::ranges::sort(counts);
  return counts.empty() ? 0 : counts[counts.size() / 2];
}

void add_to_peer_rates(const RuleContext& context, int together, std::vector<PeerRates>& gpus,
                       std::vector<PeerRates>& memories) {
  int last_place = -1;
  for (const ExaminedGpu& gpu : context.gpus()) {
    if (gpu.place < 0 || gpu.place == std::exchange(last_place, gpu.place)) continue;
    const auto taints_group = [&](const ExaminedGpu& other) {
      return other.metrics->group == gpu.metrics->group && (other.explained & metric_sets().host_link).any();
    };
    MetricSet unsound = context.run.fewest_together != together ? metric_sets().node_scope : MetricSet();
    if (std::ranges::any_of(context.gpus(), taints_group)) unsound |= metric_sets().together;
    gpus[gpu.place].add(gpu.metrics->readings, gpu.rates, unsound | gpu.explained);
  }
  for (const ExaminedMemory& memory : context.memories()) {
    if (memory.place >= 0)
      memories[memory.place].add(context.run.memories[memory.place], memory.rates, memory.explained);
  }
}

/// Each node counts once: by its last run that finished, or else by its last.
void offer_run(std::vector<const results::RunMetrics*>& runs, const results::RunMetrics& run) {
  if (runs.empty() || runs.back()->facts.node.name != run.facts.node.name) {
    runs.push_back(&run);
  } else if (run.facts.node.ending == Ending::finished ||
             runs.back()->facts.node.ending != Ending::finished) {
    runs.back() = &run;
  }
}

}  // namespace

PeerSettings peer_settings(const results::RunMetrics& run) {
  return {run.facts.node.buffer_bytes, run.facts.node.share_gpu};
}

PeerLevels peer_levels(std::span<const results::RunMetrics* const> runs, const References& references,
                       int least_nodes) {
  const int together = usual_gpus_together(runs);
  std::vector<PeerRates> gpus(references.norms->gpus.size());
  std::vector<PeerRates> memories(references.norms->numa_nodes);
  for (const results::RunMetrics* run : runs)
    add_to_peer_rates(examine_run(*run, references), together, gpus, memories);
  return {fit_peer_stats(std::move(gpus), least_nodes), fit_peer_stats(std::move(memories), least_nodes),
          together};
}

PeerGroups::PeerGroups(const results::ResultSet& fleet, const Criteria* criteria) {
  struct ClassRuns {
    std::vector<const results::RunMetrics*> all;
    std::map<PeerSettings, std::vector<const results::RunMetrics*>> by_settings;
  };
  std::map<results::HardwareClass, ClassRuns> members;
  for (const results::NodeHistory& node : fleet.nodes()) {
    for (const results::RunMetrics* run : node.jobs | std::views::join) {
      offer_run(members[run->hardware].all, *run);
      offer_run(members[run->hardware].by_settings[peer_settings(*run)], *run);
    }
  }
  criteria_match_nothing_ = criteria != nullptr && !criteria->classes.empty();
  for (const auto& [hardware, runs] : members) {
    ClassReferences& own = classes_[hardware];
    own.norms = class_norms(runs.all);
    if (criteria != nullptr) own.criteria = criteria->for_class(hardware);
    if (own.criteria != nullptr) criteria_match_nothing_ = false;
    for (const auto& [settings, peers] : runs.by_settings)
      own.peers[settings] = peer_levels(peers, {.norms = &own.norms, .criteria = own.criteria}, least_peers);
  }
}

References PeerGroups::references(const results::RunMetrics& run) const {
  const ClassReferences& own = classes_.at(run.hardware);
  return {&own.norms, &own.peers.at(peer_settings(run)), own.criteria, criteria_match_nothing_};
}

}  // namespace linksurvey::check
