#include "peer_groups.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "finding_specs.hpp"
#include "in_halves.hpp"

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
      return other.metrics->group == gpu.metrics->group && (other.covered & metric_sets().host_link).any();
    };
    MetricSet unsound = context.run.fewest_together != together ? metric_sets().node_scope : MetricSet();
    if (std::ranges::any_of(context.gpus(), taints_group)) unsound |= metric_sets().together;
    gpus[gpu.place].add(gpu.rates, unsound | gpu.covered);
  }
  for (const ExaminedMemory& memory : context.memories()) {
    if (memory.place >= 0) memories[memory.place].add(memory.rates, memory.covered);
  }
}

/// The jobs of one submission are peers of each other: those of one day, until a node comes round again.
std::size_t wave_length(std::span<const results::Job> jobs) {
  std::set<std::string_view> surveyed;
  std::size_t length = 0;
  for (const results::Job& job : jobs) {
    const auto is_surveyed = [&](const results::RunMetrics* run) {
      return surveyed.contains(run->facts.node.name);
    };
    if (job.start > jobs.front().start + results::seconds_in_day ||
        std::ranges::any_of(job.runs, is_surveyed))
      break;
    for (const results::RunMetrics* run : job.runs) surveyed.insert(run->facts.node.name);
    ++length;
  }
  return length;
}

/// The steadiest metric in which all positions have fallen.
Shortfall fall_between(const PeerLevels& before, const PeerLevels& now, const Tolerance& tolerance) {
  Shortfall worst;
  if (before.gpus.size() != now.gpus.size() || before.together != now.together) return worst;
  for (MetricId id = 0; id < metric_count; ++id) {
    if (!metric_sets().held_against_peers[id]) continue;
    Shortfall fall{Severity::warn, id, 0, 0, Reference::peers, "that it had"};
    double rel_stddev = 0;
    for (std::size_t place = 0; place < now.gpus.size(); ++place) {
      fall.measured += now.gpus[place][id].typical / static_cast<double>(now.gpus.size());
      fall.expected += before.gpus[place][id].typical / static_cast<double>(now.gpus.size());
      rel_stddev = std::fmax(rel_stddev, before.gpus[place][id].rel_stddev);
    }
    // A class's median repeats far better than one node's rate.
    if (1 - fall.ratio() > std::max(tolerance.warn, deviations_of_a_gap * rel_stddev) / 2)
      worst.keep_worse(fall);
  }
  return worst;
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
  for (std::size_t first = 0; first < runs.size(); first += nodes_in_a_batch) {
    std::vector<std::optional<RuleContext>> screened(std::min(nodes_in_a_batch, runs.size() - first));
    for_each_in_halves(screened.size(), screened.size(), [&](std::size_t index) {
      screened[index].emplace(examine_run(*runs[first + index], references));
    });
    for (const std::optional<RuleContext>& context : screened)
      add_to_peer_rates(*context, together, gpus, memories);
  }
  return {fit_peer_stats(std::move(gpus), least_nodes), fit_peer_stats(std::move(memories), least_nodes),
          together};
}

void PeerGroups::Members::add(const results::RunMetrics& run) {
  const results::RunMetrics*& known = runs[run.facts.node.name];
  if (known == nullptr || run.facts.node.ending == Ending::finished ||
      known->facts.node.ending != Ending::finished)
    known = &run;
  ++new_runs;
}

std::vector<const results::RunMetrics*> PeerGroups::Members::take_for_fit(bool forced) {
  if (!forced && 10 * new_runs < runs.size()) return {};
  new_runs = 0;
  const auto all = std::views::values(runs);
  return {all.begin(), all.end()};
}

PeerGroups::PeerGroups(const results::ResultSet& fleet, const Criteria* criteria) {
  for (std::span jobs(fleet.jobs()); !jobs.empty();) {
    const std::size_t length = wave_length(jobs);
    take_wave(jobs.first(length), criteria);
    jobs = jobs.subspan(length);
  }
}

void PeerGroups::take_wave(std::span<const results::Job> jobs, const Criteria* criteria) {
  std::vector<const results::RunMetrics*> wave;
  for (const results::Job& job : jobs) wave.insert(wave.end(), job.runs.begin(), job.runs.end());
  for (const results::RunMetrics* run : wave) {
    Class& own = classes_[run->hardware];
    own.add(*run);
    own.peers[peer_settings(*run)].add(*run);
  }
  for (const results::RunMetrics* run : wave) {
    Class& own = classes_[run->hardware];
    if (const auto members = own.take_for_fit(false); !members.empty()) {
      own.references = {.norms = &norms_.emplace_back(class_norms(members, least_peers)),
                        .criteria = criteria == nullptr ? nullptr : criteria->for_class(run->hardware)};
    }
    Peers& peers = own.peers[peer_settings(*run)];
    fit(peers, own.references, run->facts.node.job);
    by_ordinal_.resize(std::max(by_ordinal_.size(), run->ordinal + 1));
    by_ordinal_[run->ordinal] = peers.references;
    by_ordinal_[run->ordinal].waivers = criteria;
  }
}

void PeerGroups::fit(Peers& peers, const References& of_class, const std::string& job) {
  const auto members = peers.take_for_fit(peers.references.norms != of_class.norms);
  if (members.empty()) return;
  PeerLevels& levels = levels_.emplace_back(peer_levels(members, of_class, least_peers));
  if (peers.references.peers != nullptr) {
    levels.last_job = peers.job;
    levels.changes = changes_between(*peers.references.norms, *of_class.norms);
    levels.fall = fall_between(*peers.references.peers, levels, of_class.tolerance());
  }
  peers.references = of_class;
  peers.references.peers = &levels;
  peers.job = job;
}

}  // namespace linksurvey::check
