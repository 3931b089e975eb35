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

/// Gets jobs into Slurm's queue without knowing its limits. It submits one job in each partition, and makes
/// that job smaller or shorter for as long as Slurm refuses it or would hold it for ever. The partition's
/// other jobs then start from what was learned. The folder's list of jobs accounts for every node at all
/// times.
class Admission {
 public:
  Admission(const Context& context, Planner planner, ResultsFolder& folder, MergeJobs& merge_jobs);

  /// Submits jobs for these nodes, and replaces the folder's jobs that would be pending for ever.
  void run(const std::vector<NodeGroup>& groups);

  /// The folder's list of jobs as it is now.
  std::vector<ListedJob> jobs() const;
  /// How many of the jobs that it submitted have stayed in the queue.
  std::size_t accepted() const { return accepted_; }
  bool has_submitted() const { return accepted_ > 0 || !unconfirmed_ids_.empty(); }
  /// Whether some nodes are untested because Slurm would not run their job.
  bool was_refused() const { return was_refused_; }
  /// The nodes that are left for later, because the queue was full or the user interrupted.
  std::vector<std::string> deferred() const;

 private:
  static constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

  /// What has been learned of one partition, and the jobs that have yet to be submitted there.
  struct Lane {
    std::deque<NodeGroup> waiting;
    std::size_t most_nodes = no_limit;
    std::int64_t most_minutes = no_limit;
    std::int64_t most_memory_mib = 0;  ///< 0 while a job may have all of a node's memory
    bool has_accepted = false;
    int abandoned_jobs = 0;
  };

  void add(const std::vector<NodeGroup>& groups);
  bool has_work() const;
  void submit_in(Lane& lane);
  void handle_refusal(const NodeGroup& job, const Resources& asked, const std::string& complaint);
  void replace_held_jobs(const Queue& queue);
  void announce_new_jobs();

  bool ask_for_less(const NodeGroup& job, const Resources& asked, const Objection& objection);
  bool shorten(Lane& lane, const Resources& asked) const;
  bool lower_memory(Lane& lane, const NodeGroup& job, const Resources& asked) const;
  void abandon(const NodeGroup& job, const std::string& reason);
  void save();

  const Context& context_;
  Planner planner_;
  ResultsFolder& folder_;
  MergeJobs& merge_jobs_;

  std::vector<ListedJob> listed_;  ///< Without the jobs that wait in `lanes_`
  std::map<std::string, Lane> lanes_;
  std::vector<NodeGroup> unrecorded_;         ///< Untested nodes that the folder does not know of yet
  std::map<std::string, Resources> asked_;    ///< By job id
  std::vector<std::string> unconfirmed_ids_;  ///< The jobs that the scheduler has yet to look at
  std::size_t accepted_ = 0;
  double saved_at_ = 0;
  bool queue_is_full_ = false;
  bool was_refused_ = false;
};

}  // namespace linksurvey::site
