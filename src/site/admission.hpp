#pragma once

#include <deque>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "job_plan.hpp"
#include "merge_jobs.hpp"
#include "objection.hpp"
#include "results_folder.hpp"

namespace linksurvey::site {

/// Submits jobs without knowing Slurm's limits in advance. It first submits one job in each partition. If
/// Slurm refuses that job, or would leave it pending for ever, it tries again with fewer nodes, less time or
/// less memory. The other jobs of the partition then use the size that worked.
///
/// At every moment, the folder's list of jobs includes every node, so nothing is lost if this process is
/// killed.
class Admission {
 public:
  Admission(const Context& context, Planner planner, ResultsFolder& folder, MergeJobs& merge_jobs);

  /// Queues the watch job and submits jobs for these nodes. It also replaces the folder's jobs that would be
  /// pending for ever. It stops early if the queue is full or the user interrupts, and `deferred` then
  /// returns the nodes that are left.
  void run(const std::vector<NodeGroup>& groups);

  /// Returns the folder's list of jobs. The jobs that have yet to be submitted come last, and have no id.
  std::vector<ListedJob> jobs() const;
  /// Returns how many jobs this object has submitted that the scheduler did not object to.
  std::size_t accepted() const { return accepted_; }
  /// Whether this object has queued any survey job, including one that the scheduler has not looked at yet.
  bool has_submitted() const { return accepted_ > 0 || !unannounced_ids_.empty(); }
  /// Whether some nodes are untested because Slurm would not run their job.
  bool was_refused() const { return was_refused_; }
  /// The nodes that are left for later, because the queue was full or the user interrupted.
  std::vector<std::string> deferred() const;

 private:
  static constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

  /// One partition: the jobs that are still to be submitted there, and the limits that were found so far.
  struct Backlog {
    std::deque<NodeGroup> waiting;
    std::size_t most_nodes = no_limit;
    std::int64_t most_minutes = no_limit;
    std::int64_t most_memory_mib = 0;  ///< 0 while a job may have all of a node's memory
    bool has_accepted = false;         ///< Whether the scheduler has accepted a job in this partition
    int abandoned_jobs = 0;
  };

  void add(const std::vector<NodeGroup>& groups);
  bool has_work() const;
  bool is_paused() const { return queue_is_full_ || context_.stop_requested(); }
  void submit_in(Backlog& backlog);
  void handle_refusal(const NodeGroup& job, const Resources& asked, const std::string& complaint);
  void replace_stuck_jobs(const Queue& queue);
  void announce_new_jobs();

  bool ask_for_less(const NodeGroup& job, const Resources& asked, const Objection& objection);
  bool shorten(Backlog& backlog, const Resources& asked) const;
  bool lower_memory(Backlog& backlog, const NodeGroup& job, const Resources& asked) const;
  void abandon(const NodeGroup& job, const std::string& reason);
  void save();

  const Context& context_;
  Planner planner_;
  ResultsFolder& folder_;
  MergeJobs& merge_jobs_;

  std::vector<ListedJob> listed_;  ///< Without the jobs that wait in `backlogs_`
  std::map<std::string, Backlog> backlogs_;
  std::vector<NodeGroup> unrecorded_;         ///< Untested nodes that are not yet saved in the folder
  std::map<std::string, Resources> asked_;    ///< What each job asked for, by job id
  std::vector<std::string> unannounced_ids_;  ///< New jobs, until the scheduler has looked at them
  std::size_t accepted_ = 0;
  double saved_at_ = 0;
  bool queue_is_full_ = false;
  bool was_refused_ = false;
};

}  // namespace linksurvey::site
