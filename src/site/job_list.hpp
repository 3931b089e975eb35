#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/site/slurm.hpp"
#include "node_group.hpp"

namespace linksurvey::site {

/// One line of the file `jobs` in a results folder, and which files that job has left in the folder.
struct ListedJob {
  std::string id;  ///< Empty for nodes that are untested, or that have yet to be submitted
  NodeGroup group;
  std::vector<std::string> current;  ///< Those of its nodes that have not moved to a later job

  std::string stored_job;  ///< The job that its runs are stored under
  bool has_log = false;
  bool has_verdict = false;
  bool was_stopped = false;  ///< By scancel, by preemption, or by the warning of its time limit
  bool was_preempted = false;

  /// Whether these nodes still have to be submitted, for example because the queue was full.
  bool is_deferred() const { return id.empty() && group.purpose != Purpose::untested; }
  /// Its entry in the queue if it is pending or running, and otherwise null.
  const QueuedJob* live_entry(const Queue& queue) const;
};

/// Reads lines of "ID|PURPOSE|FIRST JOB|PARTITION|HOSTLIST", and works out each job's `current` nodes. The
/// flags about a job's files stay false. Throws InputError for a line that it cannot read.
std::vector<ListedJob> parse_job_list(std::string_view text);

/// The content of the file `jobs`. A line without a job id is dropped once all its nodes are on later lines.
std::string job_list_text(std::vector<ListedJob> jobs);

/// The nodes of the jobs that are pending or running.
std::vector<std::string> queued_nodes(const Queue& queue, const std::vector<ListedJob>& jobs);

}  // namespace linksurvey::site
