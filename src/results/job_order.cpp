#include "job_order.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <tuple>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::results {
namespace {

using Runs = std::vector<const RunMetrics*>;

const std::string& name_of_node(const RunMetrics* run) { return run->facts.node.name; }
double start_of(const RunMetrics* run) { return run->facts.node.started_unix_seconds; }

/// Groups the runs by job id. If several files hold the same run, it keeps the most complete copy.
std::map<std::string_view, Runs> best_copies_by_job_id(const std::vector<RunMetrics>& runs) {
  // A run is identified by its job id, its node and its run id.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const RunMetrics*> best;
  for (const RunMetrics& run : runs) {
    const NodeRecord& node = run.facts.node;
    const RunMetrics*& known = best[{node.job, node.name, node.run}];
    if (known == nullptr || run.completeness > known->completeness) known = &run;
  }
  std::map<std::string_view, Runs> by_id;
  for (const auto& [key, run] : best) by_id[std::get<0>(key)].push_back(run);
  return by_id;
}

/// Sorts the runs by time, and starts a new group after each gap of more than a day.
std::vector<Runs> split_at_gaps(Runs runs) {
  std::ranges::stable_sort(runs, {}, start_of);
  std::vector<Runs> groups;
  double latest_end = 0;
  for (const RunMetrics* run : runs) {
    if (groups.empty() || start_of(run) > latest_end + seconds_in_day) groups.emplace_back();
    groups.back().push_back(run);
    latest_end = std::max(latest_end, start_of(run) + run->facts.node.seconds);
  }
  return groups;
}

std::set<std::string_view> nodes_in(const Runs& runs) {
  std::set<std::string_view> names;
  for (const RunMetrics* run : runs) names.insert(name_of_node(run));
  return names;
}

/// Splits the runs of one job id into jobs. A gap of more than a day means that Slurm has reused the id, so
/// each group between such gaps is a job.
///
/// A group of only one or two nodes probably has wrong clocks instead. It is merged into the largest group,
/// provided that the largest has more nodes and that no node is in both.
std::vector<Runs> split_reused_id(Runs runs) {
  std::vector<Runs> groups = split_at_gaps(std::move(runs));
  Runs& largest = *std::ranges::max_element(groups, {}, &Runs::size);
  const std::set<std::string_view> nodes_of_largest = nodes_in(largest);
  const auto is_in_largest = [&](const RunMetrics* run) {
    return nodes_of_largest.contains(name_of_node(run));
  };
  for (Runs& group : groups) {
    const bool is_small =
        nodes_in(group).size() < std::min(least_nodes_to_tell_time, nodes_of_largest.size());
    const bool has_wrong_clocks = is_small && std::ranges::none_of(group, is_in_largest);
    if (!has_wrong_clocks) continue;
    largest.insert(largest.end(), group.begin(), group.end());
    group.clear();
  }
  std::erase(groups, Runs());  // Drop the groups that were emptied.
  return groups;
}

/// Returns the first run of each node of the job. It relies on `job.runs` being sorted by node and then by
/// time.
Runs first_runs(const Job& job) {
  Runs firsts = job.runs;
  firsts.erase(std::ranges::unique(firsts, {}, name_of_node).begin(), firsts.end());
  return firsts;
}

/// Makes a job of these runs, in which each node's runs must be oldest first. The job's start is the median
/// of the times at which its nodes first started.
Job job_of(std::string_view id, Runs runs) {
  std::ranges::stable_sort(runs, {}, name_of_node);
  Job job{.id = std::string(id), .runs = std::move(runs)};
  std::vector<double> starts;
  for (const RunMetrics* run : first_runs(job)) starts.push_back(start_of(run));
  job.nodes = starts.size();
  job.start = median(std::move(starts));
  return job;
}

/// Returns how many seconds a node's clock was ahead at `time`. `offsets` maps times to such offsets. It uses
/// the last entry up to `time`, or else the first one after it, or 0 if there are none.
double offset_at(const std::map<double, double>& offsets, double time) {
  if (offsets.empty()) return 0;
  const auto first_after = offsets.upper_bound(time);
  const bool has_earlier_entry = first_after != offsets.begin();
  return has_earlier_entry ? std::prev(first_after)->second : first_after->second;
}

/// Corrects the start time of each job with only one or two nodes, whose clocks may be wrong. A node's clock
/// error is taken from its previous job of three or more nodes, or else from its next one. For example, if
/// the node started that job 600 s after the median, 600 s are subtracted from its start in the small job.
void correct_small_jobs(std::vector<Job>& jobs) {
  // For each node, this maps a time on its own clock to how far that clock was ahead.
  std::map<std::string_view, std::map<double, double>> offsets;
  for (const Job& job : jobs) {
    if (job.nodes < least_nodes_to_tell_time) continue;
    for (const RunMetrics* run : first_runs(job))
      offsets[name_of_node(run)][start_of(run)] = start_of(run) - job.start;
  }
  for (Job& job : jobs) {
    if (job.nodes >= least_nodes_to_tell_time) continue;
    // The new start is the mean of the nodes' corrected starts.
    job.start = 0;
    for (const RunMetrics* run : first_runs(job)) {
      const double offset = offset_at(offsets[name_of_node(run)], start_of(run));
      job.start += (start_of(run) - offset) / static_cast<double>(job.nodes);
    }
  }
}

/// The job id as a number, or 0 if it is not a number.
std::uint64_t number_of(const Job& job) {
  std::uint64_t number = 0;
  const char* end = job.id.data() + job.id.size();
  const bool is_all_digits = std::from_chars(job.id.data(), end, number).ptr == end;
  return is_all_digits ? number : 0;
}

}  // namespace

std::vector<Job> jobs_in_order(const std::vector<RunMetrics>& runs) {
  std::vector<Job> jobs;
  for (auto& [id, runs_of_id] : best_copies_by_job_id(runs)) {
    for (Runs& group : split_reused_id(std::move(runs_of_id))) jobs.push_back(job_of(id, std::move(group)));
  }
  correct_small_jobs(jobs);
  std::ranges::stable_sort(jobs, {}, [](const Job& job) { return std::pair(job.start, number_of(job)); });
  return jobs;
}

bool is_order_in_doubt(const Job& earlier, const Job& later) {
  const bool times_are_reliable = std::min(earlier.nodes, later.nodes) >= least_nodes_to_tell_time;
  const bool ids_are_reversed = number_of(later) < number_of(earlier);
  // Such a large fall means that the counter has wrapped around, or that Slurm was installed again.
  const bool id_fell_by_half = 2 * number_of(later) <= number_of(earlier);
  return !times_are_reliable && ids_are_reversed && !id_fell_by_half;
}

}  // namespace linksurvey::results
