#pragma once

#include <set>
#include <string>
#include <vector>

#include "job_list.hpp"
#include "linksurvey/site/context.hpp"
#include "objection.hpp"

// Reads from Slurm's queue how the jobs of a folder are getting on.

namespace linksurvey::site {

/// Waits until Slurm's scheduler has looked at these jobs, and returns the queue. Slurm accepts many jobs
/// that it will never start, and says so only then.
Queue await_scheduler(const Context& context, const std::vector<std::string>& ids);

/// A job that would be pending for ever as it is.
struct HeldJob {
  std::string id;
  NodeGroup group;
  Objection objection;
};

/// Asks Slurm for its nodes only if a job's reason calls for that.
std::vector<HeldJob> find_held_jobs(Slurm& slurm, const Queue& queue, const std::vector<ListedJob>& jobs);

/// Says why the jobs are pending, once for each job and reason. `said` remembers that between calls.
void explain_pending(const Context& context, const Queue& queue, const std::vector<ListedJob>& jobs,
                     std::set<std::string>& said);

/// Such as "nodes: 64 pending, 128 running, 0 done".
std::string progress_summary(const Queue& queue, const std::vector<ListedJob>& jobs);

}  // namespace linksurvey::site
