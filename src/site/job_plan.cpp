#include "linksurvey/site/job_plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "linksurvey/site/selection.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

/// Time for the steps to save what they have and for the job to conclude. A short job gets a sixth of its
/// limit.
constexpr std::int64_t longest_warning_seconds = 90;
/// Slurm looks at time limits this often, and so may send the warning this much early.
constexpr std::int64_t limit_check_seconds = 30;
constexpr std::int64_t merge_minutes = 30;
/// The merge job is an array whose first task to start cancels the rest, since Slurm holds a task whose
/// Prolog fails.
constexpr std::int64_t merge_attempts = 3;

std::int64_t warning_seconds(std::int64_t minutes) {
  return std::min(longest_warning_seconds, minutes * 60 / 6);
}

/// The nodes of one job differ, and the job must suit the least and fit with the most.
struct NodeRange {
  int fewest_gpus = static_cast<int>(unlimited);
  int most_gpus = 0;
  std::int64_t fewest_cpus = unlimited;
  std::int64_t most_cpus = 1;
  std::int64_t least_memory_mib = unlimited;
};

class Planner {
 public:
  Planner(const Cluster& cluster, const Request& request) : cluster_(cluster), request_(request) {}

  JobPlan plan(const std::vector<NodeGroup>& groups) {
    std::vector<NodeGroup> usable;
    for (const NodeGroup& group : groups) add_usable(group, usable);
    std::int64_t free_places = unlimited;
    for (const NodeGroup& group : usable)
      free_places = std::min(free_places, limits_of(group.partition).submitted_jobs);
    for (const QueuedJob& job : cluster_.queue) free_places -= job.has_ended() ? 0 : 1;
    const std::int64_t attempts = free_places > 2 * merge_attempts ? merge_attempts : 1;
    const auto most_jobs = static_cast<std::size_t>(std::max<std::int64_t>(free_places - attempts, 1));

    // Larger jobs are better than several rounds of jobs.
    std::int64_t job_nodes = request_.job_nodes;
    std::vector<NodeGroup> jobs = split_into_jobs(usable, job_nodes);
    while (jobs.size() > most_jobs && job_nodes < static_cast<std::int64_t>(max_hosts))
      jobs = split_into_jobs(usable, job_nodes *= 2);
    for (NodeGroup& job : jobs) {
      if (plan_.jobs.size() < most_jobs) {
        plan_.jobs.push_back({job, sbatch_options(job)});
      } else {
        plan_.deferred.push_back(std::move(job));
      }
    }
    plan_merge(attempts);
    return plan_;
  }

 private:
  Limits limits_of(const std::string& name) const {
    const Partition* partition = cluster_.find_partition(name);
    if (partition == nullptr) throw InputError("Slurm has no partition named " + name);
    Limits limits = cluster_.limits_of(*partition, request_.option("account"), request_.option("qos"));
    for (const Reservation* reservation : named_reservations(cluster_, request_))
      limits.tighten({.minutes = (reservation->end - std::max(reservation->start, request_.now)) / 60});
    return limits;
  }

  NodeRange range_of(const std::vector<std::string>& names) const {
    NodeRange range;
    for (const std::string& name : names) {
      const Node& node = cluster_.nodes.at(name);
      range.fewest_gpus = std::min(range.fewest_gpus, gpus_of(node, request_));
      range.most_gpus = std::max(range.most_gpus, gpus_of(node, request_));
      range.fewest_cpus = std::min(range.fewest_cpus, node.cpus);
      range.most_cpus = std::max(range.most_cpus, node.cpus);
      range.least_memory_mib = std::min(range.least_memory_mib, node.memory_mib);
    }
    return range;
  }

  /// Of each node, or 0 where the job may have it all.
  static std::int64_t memory_to_ask(const NodeRange& range, const Limits& limits) {
    const std::int64_t allowed = std::min(limits.memory_mib_per_node, limits.memory_mib);
    // Under any such limit Slurm refuses --mem=0, even where all of the memory would be within it.
    if (allowed == unlimited && limits.memory_mib_per_cpu == unlimited) return 0;
    return std::min({range.least_memory_mib, allowed, limits.memory_mib_per_cpu * range.fewest_cpus});
  }

  /// An exclusive job is charged for every core and GPU of its nodes.
  static std::int64_t most_nodes(const NodeRange& range, const Limits& limits) {
    const std::int64_t memory = memory_to_ask(range, limits);
    return std::min({limits.nodes, limits.gpus / std::max(range.most_gpus, 1), limits.cpus / range.most_cpus,
                     memory > 0 ? limits.memory_mib / memory : unlimited});
  }

  std::string obstacle(const std::string& name, const Partition& partition, const Limits& limits) const {
    const auto node = cluster_.nodes.find(name);
    const int gpus = node == cluster_.nodes.end() ? 0 : gpus_of(node->second, request_);
    const bool sized = request_.option("time").empty();
    const std::int64_t minutes =
        std::min(limits.minutes, request_.timing.job_minutes(gpus, request_.job_nodes));
    if (std::string own = node_obstacle(cluster_, request_, name, sized ? minutes : 0); !own.empty())
      return own;
    if (partition.state != "UP") return "its partition is " + lower_case(partition.state);
    if (most_nodes(range_of({name}), limits) < 1)
      return "the limits of the partition, the QOS or the account allow no job of one whole node";
    const double planned = request_.timing.planned_seconds;
    if (sized && planned + warning_seconds(minutes) + limit_check_seconds > 60 * limits.minutes) {
      return fmt::format("a job may take only {} minutes there, and the survey alone takes {:.0f} s",
                         limits.minutes, std::ceil(planned));
    }
    return "";
  }

  /// Busy nodes get jobs of their own, so that idle ones do not wait for them.
  void add_usable(const NodeGroup& group, std::vector<NodeGroup>& usable) {
    if (group.purpose == Purpose::untested) {
      plan_.untested.push_back(group);
      return;
    }
    const Limits limits = limits_of(group.partition);
    const Partition& partition = *cluster_.find_partition(group.partition);
    std::map<std::string, std::vector<std::string>> by_obstacle;
    std::map<bool, std::vector<std::string>> by_busy;
    for (const std::string& name : group.nodes) {
      const std::string why = obstacle(name, partition, limits);
      (why.empty() ? by_busy[cluster_.nodes.at(name).is_busy()] : by_obstacle[why]).push_back(name);
    }
    for (const auto& [why, nodes] : by_obstacle)
      plan_.untested.push_back({Purpose::untested, group.partition, nodes, "", why});
    for (const auto& [busy, nodes] : by_busy)
      usable.push_back({group.purpose, group.partition, nodes, group.first_job, group.reason});
  }

  std::vector<NodeGroup> split_into_jobs(const std::vector<NodeGroup>& groups, std::int64_t job_nodes) const {
    std::vector<NodeGroup> jobs;
    for (const NodeGroup& group : groups) {
      const std::int64_t size = std::clamp<std::int64_t>(
          most_nodes(range_of(group.nodes), limits_of(group.partition)), 1, job_nodes);
      for (auto& nodes : split_evenly(group.nodes, (std::ssize(group.nodes) + size - 1) / size))
        jobs.push_back({group.purpose, group.partition, std::move(nodes), group.first_job, group.reason});
    }
    return jobs;
  }

  bool user_gave(std::initializer_list<std::string_view> names) const {
    return std::ranges::any_of(names, [&](std::string_view name) { return !request_.option(name).empty(); });
  }

  void note(std::string sentence) {
    if (std::ranges::count(plan_.notes, sentence) == 0) plan_.notes.push_back(std::move(sentence));
  }

  std::vector<std::string> sbatch_options(const NodeGroup& job) {
    const NodeRange range = range_of(job.nodes);
    const Limits limits = limits_of(job.partition);
    std::vector<std::string> options{"--partition=" + job.partition,
                                     fmt::format("--nodes={}", job.nodes.size()),
                                     "--nodelist=" + fold_hostlist(job.nodes)};
    if (user_gave({"gpus-per-task"})) {
      options.push_back(fmt::format("--ntasks-per-node={}", range.fewest_gpus));
    } else if (request_.unmanaged_gpus == 0 &&
               !user_gave({"gpus", "gpus-per-node", "gpus-per-socket", "gres"})) {
      options.push_back(fmt::format("--gpus-per-node={}", range.fewest_gpus));
    }
    const std::int64_t memory = memory_to_ask(range, limits);
    if (memory > 0 && !user_gave({"mem", "mem-per-cpu", "mem-per-gpu"}))
      options.push_back(fmt::format("--mem={}M", memory));
    if (user_gave({"time"})) return options;

    const std::int64_t wanted = request_.timing.job_minutes(range.most_gpus, std::ssize(job.nodes));
    const std::int64_t minutes = std::min(wanted, limits.minutes);
    if (minutes < wanted)
      note(fmt::format("{} allows {} minutes, and repeats may need {}", job.partition, minutes, wanted));
    options.push_back(fmt::format("--time={}", minutes));
    options.push_back(fmt::format("--signal=B:USR1@{}", warning_seconds(minutes)));
    return options;
  }

  void plan_merge(std::int64_t attempts) {
    std::vector<std::string> partitions = split(request_.merge_partitions, ",");
    for (const PlannedJob& job : plan_.jobs) {
      if (request_.merge_partitions.empty() && std::ranges::count(partitions, job.group.partition) == 0)
        partitions.push_back(job.group.partition);
    }
    std::int64_t minutes = merge_minutes;
    bool any_up = partitions.empty();
    for (const std::string& name : partitions) {
      minutes = std::min(minutes, limits_of(name).minutes);
      any_up = any_up || cluster_.find_partition(name)->state == "UP";
    }
    if (!any_up)
      throw InputError(fmt::format("the merge job could not start: {} is not up", request_.merge_partitions));
    plan_.merge_options = {fmt::format("--partition={}", fmt::join(partitions, ",")),
                           fmt::format("--time={}", minutes)};
    if (attempts > 1 && cluster_.max_array_size > attempts)
      plan_.merge_options.push_back(fmt::format("--array=1-{}%1", attempts));
  }

  const Cluster& cluster_;
  const Request& request_;
  JobPlan plan_;
};

}  // namespace

std::vector<std::vector<std::string>> split_evenly(const std::vector<std::string>& nodes, std::size_t count) {
  std::vector<std::vector<std::string>> lists(std::min(count, nodes.size()));
  for (std::size_t index = 0; index < nodes.size(); ++index)
    lists[index * lists.size() / nodes.size()].push_back(nodes[index]);
  return lists;
}

JobPlan plan_jobs(const Cluster& cluster, const Request& request, const std::vector<NodeGroup>& groups) {
  return Planner(cluster, request).plan(groups);
}

}  // namespace linksurvey::site
