#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "linksurvey/model/imported.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "values.hpp"

namespace linksurvey::compare {
namespace {

/// The chance that two equal groups are called different in any of their metrics.
constexpr double risk_of_false_difference = 0.01;

struct GroupMembers {
  ComparedGroup group;
  GroupRuns runs;
  /// For sorting: the index of the group's first job, and when its first run began.
  std::pair<double, double> start{INFINITY, 0};
};

/// Adds the note "REMARK: HOSTLIST" to the comparison, unless `names` is empty.
void note_nodes(Comparison& comparison, std::string_view remark, std::vector<std::string> names) {
  if (!names.empty())
    comparison.notes.push_back(fmt::format("{}: {}", remark, fold_hostlist(std::move(names))));
}

/// Returns the run's job id, partition or class, whichever the groups are formed by.
const std::string& group_name(CompareBy by, const ComparedJob& job, const ComparedRun& run) {
  if (by == CompareBy::run) return job.standing.job;
  return by == CompareBy::partition ? run.node->partition : run.hardware_class;
}

/// Adds the run and its label to the group, and moves the group's start back if this run is earlier. If it is
/// the node's first run in the group, the node is added too, and its GPUs are counted unless they were
/// missing or disturbed.
void add_run_to_group(GroupMembers& members, const std::string& node, const ComparedRun& run) {
  std::vector<std::string>& labels = members.group.labels;
  if (!run.node->label.empty() && std::ranges::count(labels, run.node->label) == 0)
    labels.push_back(run.node->label);
  members.start = std::min(members.start, {run.metrics->job, run.node->started_unix_seconds});
  std::vector<const ComparedRun*>& repeats = members.runs[node];
  repeats.push_back(&run);
  if (repeats.size() > 1) return;  // The node and its GPUs are already counted
  members.group.nodes.push_back(node);
  for (const GpuRecord& gpu : run.metrics->facts.gpus) {
    if (gpu.state != GpuState::missing && !gpu.was_disturbed()) ++members.group.gpus;
  }
}

/// Returns the jobs of one node that are compared. With `--by run` that is all of them. Otherwise it is only
/// the latest survey and the latest import.
std::vector<const ComparedJob*> jobs_that_count(const std::vector<ComparedJob>& jobs, CompareBy by) {
  const ComparedJob* latest_survey = nullptr;
  const ComparedJob* latest_import = nullptr;
  for (const ComparedJob& job : jobs) {
    if (is_imported(*job.runs.back().node)) {
      latest_import = &job;
    } else {
      latest_survey = &job;
    }
  }
  std::vector<const ComparedJob*> counted;
  for (const ComparedJob& job : jobs) {
    if (by == CompareBy::run || &job == latest_survey || &job == latest_import) counted.push_back(&job);
  }
  return counted;
}

/// Sorts the runs into groups that have one name, one hardware class and one set of settings, and notes what
/// it leaves out. With `--by run`, the groups come in order of time. Otherwise the largest comes first, and
/// so becomes the reference.
std::vector<GroupMembers> form_groups(const NodeHistories& histories, Comparison& comparison) {
  std::map<std::tuple<std::string, std::string, ComparedSettings>, GroupMembers> by_key;
  std::vector<std::string> superseded;
  std::vector<std::string> disturbed;
  std::vector<std::string> without_metrics;
  for (const auto& [node, jobs] : histories) {
    const std::vector<const ComparedJob*> counted = jobs_that_count(jobs, comparison.by);
    if (counted.size() < jobs.size()) superseded.push_back(node);
    for (const ComparedJob* job : counted) {
      for (const ComparedRun& run : job->runs) {
        if (run.disturbed > 0) disturbed.push_back(node);
        if (run.values.empty() && run.disturbed == 0) without_metrics.push_back(node);
        if (run.values.empty()) continue;
        const std::string& name = group_name(comparison.by, *job, run);
        const auto [entry, added] = by_key.try_emplace({name, run.hardware_class, run.settings});
        if (added) entry->second.group = {name, run.hardware_class, run.settings};
        add_run_to_group(entry->second, node, run);
      }
    }
  }
  note_nodes(comparison, "Only the latest job counts (--by run shows the others)", std::move(superseded));
  note_nodes(comparison, "Disturbed GPUs are left out, on these nodes", std::move(disturbed));
  note_nodes(comparison, "A run has no rates", std::move(without_metrics));

  std::vector<GroupMembers> groups;
  groups.reserve(by_key.size());
  for (auto& [key, members] : by_key) groups.push_back(std::move(members));
  if (comparison.by == CompareBy::run) {
    std::ranges::stable_sort(groups, {}, &GroupMembers::start);
  } else {
    const auto node_count = [](const GroupMembers& members) { return members.runs.size(); };
    std::ranges::stable_sort(groups, std::greater(), node_count);
  }
  return groups;
}

bool have_a_metric_in_common(const ComparedGroup& first, const ComparedGroup& second) {
  return std::ranges::find_first_of(first.metrics, second.metrics, {}, &GroupMetric::metric,
                                    &GroupMetric::metric) != first.metrics.end();
}

/// Returns the index of the group to compare `group` with, or nothing if none fits. The candidates are the
/// groups that are already in `comparison` and have a metric in common with `group`. The same hardware counts
/// most, and then the same settings. In a tie, a job is compared with the latest job, and a partition or
/// class with the largest.
std::optional<std::size_t> choose_reference(const Comparison& comparison, const ComparedGroup& group) {
  const bool by_run = comparison.by == CompareBy::run;
  std::optional<std::size_t> chosen;
  std::pair<bool, bool> best;
  for (std::size_t index = 0; index < comparison.groups.size(); ++index) {
    const ComparedGroup& earlier = comparison.groups[index];
    const bool same_hardware = earlier.hardware_class == group.hardware_class;
    const std::pair likeness(same_hardware, earlier.settings == group.settings);
    // A job is compared only with another job on the same hardware. By run, a group's name is its job id.
    if (by_run && (!same_hardware || earlier.name == group.name)) continue;
    // Jobs are in order of time, so the last of a tie wins. Other groups are largest first, so the first
    // wins.
    const bool is_better = !chosen || likeness > best || (by_run && likeness == best);
    if (!is_better || !have_a_metric_in_common(earlier, group)) continue;
    chosen = index;
    best = likeness;
  }
  return chosen;
}

/// Tests each metric of the group against the same metric of its reference, and stores the result in
/// `group.metrics`. `pool` holds the group's own statistics, with the metrics in the same order. `unlike`
/// names the settings in which the two groups differ.
void add_shifts(ComparedGroup& group, const GroupPool& pool, const GroupPool& reference,
                const std::vector<std::string>& unlike) {
  // The risk is divided among the metrics, because each of them is one chance of a false difference.
  const double risk = risk_of_false_difference / pool.metrics.size();
  for (std::size_t index = 0; index < pool.metrics.size(); ++index) {
    GroupMetric& pooled = group.metrics[index];
    const auto other = std::ranges::find(reference.metrics, pooled.metric, &GroupMetric::metric);
    if (other == reference.metrics.end()) continue;
    const NodeLevels& reference_levels = reference.levels[other - reference.metrics.begin()];
    pooled.shift = shift_between(reference_levels, pool.levels[index], risk);
    pooled.unlike = unlike;
    if (other->concurrent_gpus != pooled.concurrent_gpus) {
      pooled.unlike.push_back(
          fmt::format("{} GPUs at once against {}", pooled.concurrent_gpus, other->concurrent_gpus));
    }
    // With different settings the change is still shown, but it is not called real or noise.
    if (!pooled.unlike.empty())
      pooled.shift = LevelShift{.verdict = ShiftVerdict::unlike_settings, .change = pooled.shift->change};
  }
}

/// Adds a note for each partition, class or job that appears as several groups, which says how they differ.
void note_split_groups(Comparison& comparison) {
  std::map<std::string_view, std::vector<const ComparedGroup*>> by_name;
  for (const ComparedGroup& group : comparison.groups) by_name[group.name].push_back(&group);
  for (const auto& [name, parts] : by_name) {
    std::set<std::string> causes;
    for (const ComparedGroup* part : parts) {
      if (part->hardware_class != parts.front()->hardware_class) causes.emplace("hardware class");
      for (std::string& cause : unlike_settings(part->settings, parts.front()->settings))
        causes.insert(std::move(cause));
    }
    if (causes.empty()) continue;
    comparison.notes.push_back(fmt::format("The {} '{}' is split into {} groups by {}",
                                           name_of(comparison.by), name, parts.size(),
                                           fmt::join(causes, " and ")));
  }
}

}  // namespace

void compare_groups(const NodeHistories& histories, Comparison& comparison) {
  std::vector<GroupPool> pools;
  std::vector<std::string> other_concurrency;
  for (GroupMembers& members : form_groups(histories, comparison)) {
    ComparedGroup& group = members.group;
    const GroupPool& pool = pools.emplace_back(pool_group(members.runs));
    group.metrics = pool.metrics;
    group.reference = choose_reference(comparison, group);
    if (group.reference) {
      add_shifts(group, pool, pools[*group.reference],
                 unlike_settings(group.settings, comparison.groups[*group.reference].settings));
    }

    std::ranges::sort(group.nodes, host_before);
    other_concurrency.insert(other_concurrency.end(), pool.other_concurrency.begin(),
                             pool.other_concurrency.end());
    comparison.groups.push_back(std::move(group));
  }
  note_split_groups(comparison);
  note_nodes(comparison,
             "These nodes are left out of the 'together' rates, because a different number of GPUs took "
             "part than in the rest of their group, for example because one hung",
             std::move(other_concurrency));
}

}  // namespace linksurvey::compare
