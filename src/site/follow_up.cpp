#include "follow_up.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace linksurvey::site {
namespace {

/// A lost job is split into this many jobs. Two such splits reduce a job of 64 nodes to single nodes.
constexpr std::size_t pieces_of_lost_job = 8;
/// Splitting stops when this many retries have been lost and none has succeeded. Going on would end in one
/// lost job for every node.
constexpr int most_fruitless_retries = 32;

/// Whether the latest submission has had 32 retries or more, and no job after the user's own has written a
/// verdict. The cause must then be the site, and not one node.
bool is_hopeless(const std::vector<ListedJob>& jobs) {
  int retries = 0;
  // Go back from the newest job to the last one that the user submitted. One verdict among them shows that
  // jobs can succeed.
  for (auto job = jobs.rbegin(); job != jobs.rend() && job->group.purpose != Purpose::survey; ++job) {
    if (job->has_verdict) return false;
    if (job->group.purpose == Purpose::retry && !job->id.empty()) ++retries;
  }
  return retries >= most_fruitless_retries;
}

/// Sorts the nodes of a job that has ended by what they need next.
class EndedJob {
 public:
  /// Sorts the job's nodes into `unsettled_` and `unusable_`. A node is in neither if it has passed, or if it
  /// has failed and cannot run a job now. Unsettled nodes that need a second run are also in `suspects_`.
  EndedJob(const Cluster& cluster, const Queue& queue, const ListedJob& job, const Verdicts& verdicts)
      : job_(job), queued_(find_job(queue, job.id)) {
    for (const std::string& name : job.current) {
      const auto found = verdicts.find(name);
      const NodeStatus status = found == verdicts.end() ? NodeStatus() : found->second;
      // The node has reported if its latest run is stored under this job.
      const bool reported = status.job == job.stored_job;
      // A retry or repeat stores its runs under the first job's id, so the node's run may be from that
      // earlier job. Only for a first job does the run prove that this job measured something.
      const bool is_first_job = job.group.purpose == Purpose::survey;
      if (reported && job.has_verdict && is_first_job) is_known_to_have_measured_ = true;
      if (reported && status.is_accepted()) continue;
      const auto node = cluster.nodes.find(name);
      const bool usable = node != cluster.nodes.end() && node->second.obstacle().empty();
      // A node that failed and has since been drained keeps its verdict.
      if (reported && status.standing == check::Status::fail && !usable) continue;
      if (!usable) {
        unusable_.push_back(name);
        continue;
      }
      unsettled_.push_back(name);
      const bool failed_once = status.standing == check::Status::fail && status.runs == 1;
      if (reported && (status.has_unconfirmed_rate || failed_once)) suspects_.push_back(name);
    }
  }

  /// Whether the job's marker file or the queue shows a preemption. The file is needed because Slurm may have
  /// forgotten the job by now.
  bool was_preempted() const {
    return job_.was_preempted || (queued_ != nullptr && queued_->state == "PREEMPTED");
  }

  /// Adds one new job for the nodes of a preempted job that still need a result. No node caused the
  /// preemption, so the job is not split.
  void resume(std::vector<NodeGroup>& groups) const {
    std::vector<std::string> nodes = unsettled_;
    // The unusable nodes are listed too. The planner leaves them out of the job, and records them as
    // untested.
    nodes.insert(nodes.end(), unusable_.begin(), unusable_.end());
    add(Purpose::retry, nodes, fmt::format("job {} was preempted", job_.id), groups);
  }

  /// Whether the job ended without results, for a reason other than the user's wish. That is so if it wrote
  /// no verdict and was not cancelled, or if it may have measured nothing and one of its nodes is now
  /// unusable.
  bool is_lost() const {
    const bool cancelled = job_.was_stopped || (queued_ != nullptr && queued_->state == "CANCELLED");
    if (!cancelled && !job_.has_verdict) return true;
    // Even a cancelled job can be lost: if a node's Prolog fails, Slurm cancels the job and drains that node.
    const bool was_ended_by_bad_node = !is_known_to_have_measured_ && !unusable_.empty();
    return was_ended_by_bad_node;
  }

  /// Adds new jobs for the nodes of a lost job, split so as to find the node that caused the loss. If
  /// nothing is left to split, or the retries are `hopeless`, the nodes are added as untested.
  void retry(bool hopeless, std::vector<NodeGroup>& groups) const {
    const std::string lost = fmt::format("job {} {}", job_.id, ending());
    if (!unusable_.empty()) {
      // The unusable nodes explain the loss, so the others need not be split. The planner will record the
      // unusable ones as untested, with Slurm's reason.
      add(Purpose::retry, unusable_, lost, groups);
      add(Purpose::retry, unsettled_, lost, groups);
    } else if (hopeless) {
      add(Purpose::untested, unsettled_,
          "every job was lost, so the cause is the site and not this node: " + lost, groups);
    } else if (job_.group.nodes.size() == 1) {
      add(Purpose::untested, unsettled_, "it was the only node of its job, and " + lost, groups);
    } else if (!unsettled_.empty()) {
      // The first node gets a job of its own. It is the likeliest cause, because it runs the batch script and
      // opens the log.
      add(Purpose::retry, {unsettled_.front()}, lost, groups);
      for (const auto& piece : split_evenly({unsettled_.begin() + 1, unsettled_.end()}, pieces_of_lost_job))
        add(Purpose::retry, piece, lost, groups);
    }
  }

  /// Adds one job that measures the suspect nodes again. A job that has no verdict, was stopped or was itself
  /// a repeat gets none.
  void repeat(std::vector<NodeGroup>& groups) const {
    if (job_.has_verdict && !job_.was_stopped && job_.group.purpose != Purpose::repeat)
      add(Purpose::repeat, suspects_,
          "repeating them, because they look worse than the rest of their hardware class", groups);
  }

 private:
  /// Says how a lost job ended, such as "ended as NODE_FAIL with no result: see job-12.log".
  std::string ending() const {
    std::string text = "ended";
    if (queued_ != nullptr) text += " as " + queued_->state;
    if (queued_ != nullptr && queued_->reason != "None") text += " (" + queued_->reason + ")";
    return text + (job_.has_log
                       ? fmt::format(" with no result: see job-{}.log", job_.id)
                       : " with no log: the job did not start, or cannot write to the results folder");
  }

  /// Appends these nodes to `groups` as one group, unless there are none. Their runs will be stored under the
  /// same job as those of the ended job.
  void add(Purpose purpose, const std::vector<std::string>& nodes, const std::string& reason,
           std::vector<NodeGroup>& groups) const {
    if (nodes.empty()) return;
    groups.push_back({.purpose = purpose,
                      .partition = job_.group.partition,
                      .nodes = nodes,
                      .first_job = job_.stored_job,
                      .reason = reason});
  }

  const ListedJob& job_;
  const QueuedJob* queued_;  ///< Null if Slurm has forgotten the job
  bool is_known_to_have_measured_ = false;
  std::vector<std::string> unsettled_;  ///< Nodes that have not passed, and can run a job
  std::vector<std::string> unusable_;   ///< Nodes that have neither passed nor failed, and cannot run a job
  std::vector<std::string> suspects_;   ///< Nodes whose result needs a second run
};

}  // namespace

std::vector<NodeGroup> follow_up(const Cluster& cluster, const Queue& queue,
                                 const std::vector<ListedJob>& jobs, const Verdicts& verdicts) {
  const bool hopeless = is_hopeless(jobs);
  std::vector<NodeGroup> groups;
  for (const ListedJob& job : jobs) {
    const bool has_nodes_to_test = !job.current.empty() && job.group.purpose != Purpose::untested;
    const bool is_pending_or_running = job.live_entry(queue) != nullptr;
    if (!has_nodes_to_test || is_pending_or_running) continue;
    if (job.is_deferred()) {
      groups.push_back(job.group.with(job.current));
      continue;
    }
    const EndedJob ended(cluster, queue, job, verdicts);
    if (ended.was_preempted()) {
      ended.resume(groups);
    } else if (ended.is_lost()) {
      ended.retry(hopeless, groups);
    } else {
      ended.repeat(groups);
    }
  }
  return groups;
}

}  // namespace linksurvey::site
