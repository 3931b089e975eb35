#include "progress.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace linksurvey::site {
namespace {

/// By default the scheduler looks at a new batch job within 3 s.
constexpr double scheduling_seconds = 20;
/// If a job exceeds a limit of its partition, Slurm names that limit only after a pass through the whole
/// queue. By default that happens once a minute.
constexpr double full_pass_seconds = 70;
constexpr double shortest_poll_seconds = 0.25;
constexpr double longest_poll_seconds = 2;

/// Returns how many seconds to wait for the scheduler to give this job a reason that we can act on. That is 0
/// if it already has one, or is no longer pending.
double patience_with(const QueuedJob* job) {
  if (job == nullptr || !job->is_pending()) return 0;
  if (job->reason == "None") return scheduling_seconds;  // The scheduler has not looked at it yet
  const bool limit_is_not_named_yet = objection_of_pending(job->reason).problem == Problem::partition_limit;
  return limit_is_not_named_yet ? full_pass_seconds : 0;
}

/// Describes the first node of the group that cannot run a job, such as "n3 is down". Empty if all can.
std::string unusable_node(const Cluster& cluster, const NodeGroup& group) {
  for (const std::string& name : group.nodes) {
    const auto node = cluster.nodes.find(name);
    if (node == cluster.nodes.end()) return name + " is no longer known to Slurm";
    if (const std::string why = node->second.obstacle(); !why.empty())
      return fmt::format("{} is {}", name, why);
  }
  return "";
}

/// Returns the number of GPUs on the group's nodes. A node counts as one GPU where Slurm does not manage
/// GPUs.
int size_in_gpus(const Cluster& cluster, const NodeGroup& group) {
  int gpus = 0;
  for (const std::string& name : group.nodes) {
    const auto node = cluster.nodes.find(name);
    gpus += node == cluster.nodes.end() ? 1 : std::max(1, node->second.gpus);
  }
  return gpus;
}

bool runs_no_job(const Cluster& cluster) {
  return std::ranges::none_of(cluster.nodes, [](const auto& entry) {
    return entry.second.is_busy() || entry.second.states.contains("COMPLETING");
  });
}

/// Returns those of the `waiting` jobs of one partition that seem larger than a shared limit, such as
/// GrpTRES, and so should be made smaller. Slurm gives the same reason whether a job only has to wait its
/// turn or is larger than the whole limit. So this judges by which of the folder's `jobs` have started, and
/// by whether anything else runs on the cluster. `waiting` must not be empty.
std::vector<StuckJob> too_large_for_shared_limit(const Cluster& cluster, const Queue& queue,
                                                 const std::vector<ListedJob>& jobs,
                                                 std::vector<StuckJob> waiting) {
  const auto size_of = [&](const StuckJob& job) { return size_in_gpus(cluster, job.group); };
  const auto is_single = [](const StuckJob& job) { return job.group.nodes.size() == 1; };
  int largest_started = 0;   // The GPUs of our largest job that has started in this partition
  bool any_running = false;  // Whether one of our jobs is running, in any partition
  for (const ListedJob& job : jobs) {
    const QueuedJob* live = job.live_entry(queue);
    const bool is_running = live != nullptr && !live->is_pending();
    any_running = any_running || is_running;
    const bool has_started = is_running || job.has_log;
    if (has_started && job.group.partition == waiting.front().group.partition)
      largest_started = std::max(largest_started, size_in_gpus(cluster, job.group));
  }
  // A job fits the limit if one at least as large has already started.
  std::erase_if(waiting, [&](const StuckJob& job) { return size_of(job) <= largest_started; });

  // If nothing runs on the whole cluster, no other job is using the limit, so all these jobs are too large.
  if (!any_running && runs_no_job(cluster)) return waiting;
  const bool none_has_started_in_partition = largest_started == 0;
  if (none_has_started_in_partition) {
    // Our jobs in another partition may be using the limit, so wait for them to end.
    if (any_running) return {};
    // Other users may be using all of the limit. Splitting only the smallest job is enough to find out.
    waiting = {std::ranges::min(waiting, {}, size_of)};
  }
  // A job of one node cannot be split, so it keeps waiting.
  std::erase_if(waiting, is_single);
  return waiting;
}

}  // namespace

Queue await_scheduler(const Context& context, const std::vector<std::string>& ids) {
  const double start = context.clock.seconds();
  while (true) {
    Queue queue = context.slurm.queue();
    double patience = 0;
    for (const std::string& id : ids) patience = std::max(patience, patience_with(find_job(queue, id)));
    const double waited = context.clock.seconds() - start;
    if (waited >= patience || context.stop_requested()) return queue;
    context.clock.sleep(std::clamp(waited / 2, shortest_poll_seconds, longest_poll_seconds));
  }
}

std::vector<StuckJob> find_stuck_jobs(Slurm& slurm, const Queue& queue, const std::vector<ListedJob>& jobs) {
  std::vector<StuckJob> stuck;
  // These two hold the jobs that may be stuck, which their reason alone does not show.
  std::vector<StuckJob> wait_for_node;
  std::map<std::string, std::vector<StuckJob>> wait_for_limit;  // By partition
  for (const ListedJob& job : jobs) {
    const QueuedJob* live = job.live_entry(queue);
    if (live == nullptr || !live->is_pending()) continue;
    const StuckJob pending{job.id, job.group, objection_of_pending(live->reason)};
    const Problem problem = pending.objection.problem;
    const bool only_waits_its_turn = problem == Problem::none || problem == Problem::queue_full;
    if (only_waits_its_turn) continue;
    if (problem == Problem::node) {
      wait_for_node.push_back(pending);
    } else if (problem == Problem::shared_limit) {
      wait_for_limit[job.group.partition].push_back(pending);
    } else {
      stuck.push_back(pending);
    }
  }
  if (wait_for_node.empty() && wait_for_limit.empty()) return stuck;

  const Cluster cluster = slurm.cluster();
  for (StuckJob& job : wait_for_node) {
    // A job is stuck only if one of its nodes is unusable. Otherwise its nodes are just kept for another job.
    job.objection.text = unusable_node(cluster, job.group);
    if (!job.objection.text.empty()) stuck.push_back(job);
  }
  for (const auto& [partition, waiting] : wait_for_limit)
    std::ranges::move(too_large_for_shared_limit(cluster, queue, jobs, waiting), std::back_inserter(stuck));
  return stuck;
}

void explain_pending(const Context& context, const Queue& queue, const std::vector<ListedJob>& jobs,
                     std::set<std::string>& said) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const ListedJob& job : jobs) {
    const QueuedJob* live = job.live_entry(queue);
    if (live == nullptr || !live->is_pending() || live->reason == "None") continue;
    const bool is_new = said.insert(job.id + " " + live->reason).second;
    if (is_new) by_reason[objection_of_pending(live->reason).text].push_back(job.id);
  }
  for (const auto& [reason, ids] : by_reason)
    context.say(fmt::format("pending: {} ({})", fmt::join(ids, " "), reason));
}

std::string progress_summary(const Queue& queue, const std::vector<ListedJob>& jobs) {
  std::size_t pending = 0;
  std::size_t running = 0;
  std::size_t done = 0;
  for (const ListedJob& job : jobs) {
    if (job.group.purpose == Purpose::untested) continue;
    const QueuedJob* live = job.live_entry(queue);
    if (job.is_deferred() || (live != nullptr && live->is_pending())) {
      pending += job.current.size();
    } else if (live != nullptr) {
      running += job.current.size();
    } else {
      done += job.current.size();
    }
  }
  return fmt::format("nodes: {} pending, {} running, {} done", pending, running, done);
}

}  // namespace linksurvey::site
