#pragma once

#include <set>
#include <string>
#include <vector>

#include "job_list.hpp"
#include "linksurvey/site/context.hpp"
#include "objection.hpp"

// Follows the progress of a folder's jobs in Slurm's queue.

namespace linksurvey::site {

/// Waits until the scheduler has looked at these jobs, and returns the queue. sbatch accepts many jobs that
/// can never start, and only the scheduler's reason shows that. The wait also ends on a stop request, and
/// after 70 s at the latest.
Queue await_scheduler(const Context& context, const std::vector<std::string>& ids);

/// A job that would stay pending for ever unless it is changed.
struct StuckJob {
  std::string id;
  NodeGroup group;
  Objection objection;
};

/// Returns those of `jobs` that would stay pending for ever, because Slurm does not allow what they ask for,
/// or because one of their nodes is unusable. It asks Slurm for the nodes' states, which is expensive, only
/// if a job waits for a node or for a shared limit.
std::vector<StuckJob> find_stuck_jobs(Slurm& slurm, const Queue& queue, const std::vector<ListedJob>& jobs);

/// Tells the user why jobs are pending, once for each job and reason. `said` holds what was printed before.
void explain_pending(const Context& context, const Queue& queue, const std::vector<ListedJob>& jobs,
                     std::set<std::string>& said);

/// Counts the nodes by the state of their latest job, as in "nodes: 64 pending, 128 running, 0 done".
/// Untested nodes are not counted.
std::string progress_summary(const Queue& queue, const std::vector<ListedJob>& jobs);

}  // namespace linksurvey::site
