#include "peer_groups.hpp"

#include <algorithm>
#include <utility>

#include "rules.hpp"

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

void add_to_peer_rates(RuleContext& context, int together, std::vector<PeerRates>& gpus,
                       std::vector<PeerRates>& memories) {
  int last_place = -1;
  for (ExaminedGpu& gpu : context.gpus) {
    if (gpu.place < 0 || gpu.place == std::exchange(last_place, gpu.place)) continue;
    const auto taints_group = [&](const ExaminedGpu& other) {
      return other.metrics->group == gpu.metrics->group && (other.explained & metric_sets().host_link).any();
    };
    if (std::ranges::any_of(context.gpus, taints_group)) gpu.discard(metric_sets().together);
    if (context.run.fewest_together != together) gpu.discard(metric_sets().node_scope);
    gpus[gpu.place].add(gpu.metrics->rates, gpu.open_rates());
  }
  for (const ExaminedMemory& memory : context.memories) {
    if (memory.place >= 0)
      memories[memory.place].add(context.run.memories[memory.place], memory.open_rates());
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
  for (const results::RunMetrics* run : runs) {
    RuleContext context = examine_run(*run, references);
    add_to_peer_rates(context, together, gpus, memories);
  }
  return {fit_peer_stats(std::move(gpus), least_nodes), fit_peer_stats(std::move(memories), least_nodes),
          together};
}

PeerGroups::PeerGroups(const results::ResultSet& fleet, const Criteria* criteria) : fleet_(fleet) {
  std::vector<const NodeRecord*> records;
  records.reserve(fleet.runs.size());
  for (const results::RunMetrics& run : fleet.runs) records.push_back(&run.facts.node);
  histories_ = results::job_histories(records);
  classify_runs();
  measure_classes(criteria);
}

void PeerGroups::classify_runs() {
  std::map<results::HardwareClass, int> sizes;
  for (const results::RunMetrics& run : fleet_.runs)
    ++sizes[class_of_run_.emplace_back(results::hardware_class_of(run.facts))];
  // A node on which no GPU answered joins the largest class of its chassis.
  for (results::HardwareClass& hardware : class_of_run_) {
    if (!hardware.gpu_model.empty()) continue;
    int largest = 0;
    for (const auto& [other, size] : sizes) {
      if (other.gpu_model.empty() || other.system != hardware.system ||
          other.cpu_model != hardware.cpu_model || size <= largest)
        continue;
      largest = size;
      hardware.gpu_model = other.gpu_model;
    }
  }
}

void PeerGroups::measure_classes(const Criteria* criteria) {
  struct ClassRuns {
    std::vector<const results::RunMetrics*> all;
    std::map<PeerSettings, std::vector<const results::RunMetrics*>> by_settings;
  };
  std::map<results::HardwareClass, ClassRuns> members;
  for (const results::JobHistory& history : histories_) {
    for (const std::vector<std::size_t>& job : history) {
      for (const std::size_t index : job) {
        const results::RunMetrics& run = fleet_.runs[index];
        ClassRuns& runs = members[class_of_run_[index]];
        offer_run(runs.all, run);
        offer_run(runs.by_settings[peer_settings(run)], run);
      }
    }
  }
  criteria_match_nothing_ = criteria != nullptr && !criteria->classes.empty();
  for (const auto& [hardware, runs] : members) {
    ClassYardsticks& own = classes_[hardware];
    own.norms = class_norms(runs.all);
    if (criteria != nullptr) own.criteria = criteria->for_class(hardware);
    if (own.criteria != nullptr) criteria_match_nothing_ = false;
    for (const auto& [settings, peers] : runs.by_settings)
      own.peers[settings] = peer_levels(peers, {.norms = &own.norms, .criteria = own.criteria}, least_peers);
  }
}

References PeerGroups::references(std::size_t run) const {
  const ClassYardsticks& own = classes_.at(class_of_run_[run]);
  return {&own.norms, &own.peers.at(peer_settings(fleet_.runs[run])), own.criteria, criteria_match_nothing_};
}

}  // namespace linksurvey::check
