#include "linksurvey/compare/trend.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "drift.hpp"
#include "linksurvey/compare/significance.hpp"

namespace linksurvey::compare {
namespace {

/// The chance that a steady group shows a sudden change in any of its jobs.
constexpr double risk_of_false_step = 0.01;

/// Each node's latest job so far, by the name of the node.
using LatestJobs = std::map<std::string_view, const results::JobRuns*>;

const NodeRecord& record_of(const results::JobRuns& job) { return job.back()->facts.node; }

/// Returns the mean rate of a node's GPUs, or NaN if any of them lacks that rate. A median would not do,
/// because GPUs that copy together share a link unevenly.
double mean_over_gpus(const results::JobRuns& job, const MetricKey& key) {
  double sum = 0;
  const std::vector<GpuRecord>& gpus = job.back()->facts.gpus;
  for (const GpuRecord& gpu : gpus) sum += rate_in_job(job, gpu.gpu, key);
  return sum / static_cast<double>(gpus.size());
}

/// Returns the copy rates that changed by more than noise for the group as a whole, the largest change first.
/// `members` are the group's nodes in one job. Each is compared with its own previous job in `latest`, and is
/// left out if it has none. `risk` is the chance that any of the returned changes is false.
std::vector<RateStep> steps_since_previous_jobs(const NodesOfJob& members, const LatestJobs& latest,
                                                double risk) {
  std::vector<RateStep> steps;
  for (const CopyView& view : copy_views) {
    for (const Direction direction : copy_directions) {
      const MetricKey key{TestKind::copy, view.scope, view.placement, direction};
      NodeLevels before;
      NodeLevels after;
      for (const results::JobRuns* job : members) {
        const auto previous = latest.find(record_of(*job).name);
        if (previous == latest.end()) continue;
        const double earlier = mean_over_gpus(*previous->second, key);
        const double now = mean_over_gpus(*job, key);
        if (std::isnan(earlier) || std::isnan(now)) continue;
        before[previous->first] = earlier;
        after[previous->first] = now;
      }
      if (after.empty()) continue;
      const double risk_per_rate = risk / (copy_views.size() * copy_directions.size());
      const LevelShift shift = shift_between(before, after, risk_per_rate);
      if (shift.verdict == ShiftVerdict::beyond_noise) steps.push_back({view.name, direction, shift.change});
    }
  }
  std::ranges::stable_sort(steps, {}, [](const RateStep& step) { return -std::abs(step.change); });
  return steps;
}

/// Returns the version changes in one job, such as "BIOS 1.9 -> 2.1 on 3 of 8 nodes". Each of the job's
/// `members` is compared with its previous job in `latest`, if it has one. A change on under a fifth of those
/// nodes is left out. It could not explain a change of the group's rate, because `shift_between` ignores the
/// slowest and the fastest fifth.
std::vector<std::string> version_changes_since_previous_jobs(const NodesOfJob& members,
                                                             const LatestJobs& latest) {
  std::map<std::string, std::size_t> counts;
  std::size_t compared = 0;
  for (const results::JobRuns* job : members) {
    const auto previous = latest.find(record_of(*job).name);
    if (previous == latest.end()) continue;
    ++compared;
    for (const std::string& change : version_changes(previous->second->back()->facts, job->back()->facts))
      ++counts[change];
  }
  std::vector<std::string> changes;
  for (const auto& [change, count] : counts) {
    const bool is_under_a_fifth = 5 * count < compared;
    if (is_under_a_fifth) continue;
    changes.push_back(count == compared ? change
                                        : fmt::format("{} on {} of {} nodes", change, count, compared));
  }
  return changes;
}

/// Adds a point to the trend for each job in which at least `least_nodes` of the group's nodes ran. The point
/// has their median rates, and what changed since their previous jobs. A smaller job gets no point, but it
/// still counts as the previous job of its nodes.
void add_points(const results::ResultSet& results, const std::vector<NodesOfJob>& jobs,
                std::size_t least_nodes, Trend& trend) {
  LatestJobs latest;
  for (const NodesOfJob& members : jobs) {
    if (members.size() >= least_nodes) {
      const results::RunMetrics& any_run = *members.front()->back();
      const results::Job& whole_job = results.jobs()[any_run.job];
      const double risk_per_job = risk_of_false_step / jobs.size();
      const auto has_previous_job = [&](const results::JobRuns* job) {
        return latest.contains(record_of(*job).name);
      };
      const auto surveyed_before = static_cast<std::size_t>(std::ranges::count_if(members, has_previous_job));
      trend.points.push_back({.job = whole_job.id,
                              .started_unix_seconds = whole_job.start,
                              .nodes = static_cast<int>(members.size()),
                              .nodes_surveyed_before = surveyed_before,
                              .rates = median_rates(members),
                              .steps = steps_since_previous_jobs(members, latest, risk_per_job),
                              .changes = version_changes_since_previous_jobs(members, latest)});
    }
    for (const results::JobRuns* job : members) latest[record_of(*job).name] = job;
  }
}

/// Returns the VBIOS that this card had in an earlier run. For a card that is new to the node, it returns
/// that of the card which had its position, or an empty string if there was none.
std::string earlier_vbios(const NodeResult& before, const GpuRecord& gpu) {
  const auto same_card = std::ranges::find(before.gpus, gpu.uuid, &GpuRecord::uuid);
  if (!gpu.uuid.empty() && same_card != before.gpus.end()) return same_card->vbios;
  return gpu.gpu < std::ssize(before.gpus) ? before.gpus[gpu.gpu].vbios : "";
}

}  // namespace

std::vector<std::string> version_changes(const NodeResult& before, const NodeResult& after) {
  std::vector<std::string> changes;
  const auto compare = [&](std::string_view name, const std::string& from, const std::string& to) {
    if (from == to || from.empty() || to.empty()) return;
    std::string change = fmt::format("{} {} -> {}", name, from, to);
    if (std::ranges::count(changes, change) == 0) changes.push_back(std::move(change));
  };
  compare("driver", before.node.driver_version, after.node.driver_version);
  compare("BIOS", before.node.bios, after.node.bios);
  compare("kernel", before.node.kernel, after.node.kernel);
  compare("IOMMU", before.node.iommu, after.node.iommu);
  compare("CUDA", before.node.cuda_version, after.node.cuda_version);
  compare("linksurvey", before.node.linksurvey_version, after.node.linksurvey_version);
  for (const GpuRecord& gpu : after.gpus) compare("VBIOS", earlier_vbios(before, gpu), gpu.vbios);
  return changes;
}

std::vector<Trend> trends_of(const results::ResultSet& results, const std::vector<std::string>& only) {
  // A group has one partition, hardware class, buffer size and --share-gpu setting. For each job, by its
  // index, the group lists the nodes that ran in it.
  using GroupKey = std::tuple<std::string, results::HardwareClass, std::uint64_t, bool>;
  std::map<GroupKey, std::map<std::size_t, NodesOfJob>> groups;
  for (const results::NodeHistory& node : results.nodes()) {
    for (const results::JobRuns& runs_in_job : node.jobs) {
      const results::RunMetrics& run = *runs_in_job.back();
      const NodeRecord& record = run.facts.node;
      if (run.gpus.empty()) continue;
      const GroupKey key{record.partition, run.hardware, record.buffer_bytes, record.share_gpu};
      groups[key][run.job].push_back(&runs_in_job);
    }
  }
  const auto is_wanted = [&](const std::string& node) {
    return only.empty() || std::ranges::binary_search(only, node);
  };
  std::vector<Trend> trends;
  for (auto& [key, by_job] : groups) {
    std::vector<NodesOfJob> jobs;
    std::set<std::string> nodes;
    std::size_t nodes_of_all_jobs = 0;  // A node counts once for each job
    for (auto& [index, nodes_of_job] : by_job) {
      for (const results::JobRuns* runs_of_node : nodes_of_job) nodes.insert(record_of(*runs_of_node).name);
      nodes_of_all_jobs += nodes_of_job.size();
      jobs.push_back(std::move(nodes_of_job));
    }
    const bool some_node_has_two_jobs = nodes_of_all_jobs > nodes.size();
    if (!some_node_has_two_jobs || std::ranges::none_of(nodes, is_wanted)) continue;
    // A job with under half as many nodes as the largest, such as a retest, says nothing about the whole
    // group. It gets no point, and the search for drift does not use it to tell how the group has changed.
    const std::size_t nodes_of_largest = std::ranges::max(jobs, {}, &NodesOfJob::size).size();
    const std::size_t half_of_largest = (nodes_of_largest + 1) / 2;  // Rounded up
    Trend trend{.partition = std::get<0>(key),
                .hardware = std::get<1>(key),
                .profile = record_of(*jobs.back().front()).profile};
    add_points(results, jobs, half_of_largest, trend);
    DriftSearch search = find_drifts(jobs, std::max(half_of_largest, least_nodes_to_compare));
    trend.drifts = std::move(search.drifts);
    trend.cards_tested = search.cards_tested;
    std::erase_if(trend.drifts, [&](const GpuDrift& drift) { return !is_wanted(drift.node); });
    if (trend.points.size() > 1 || !trend.drifts.empty()) trends.push_back(std::move(trend));
  }
  return trends;
}

}  // namespace linksurvey::compare
