#pragma once

#include <string>
#include <vector>

#include "linksurvey/site/cluster.hpp"
#include "linksurvey/site/job_list.hpp"

namespace linksurvey::site {

struct PendingJob {
  std::string id;
  std::string reason;  ///< Slurm's word, and what it means
  NodeGroup group;     ///< Has no nodes for the merge job
};

struct Progress {
  bool finished = false;     ///< No job of the folder is left in the queue
  bool unscheduled = false;  ///< The scheduler has not yet looked at some job
  std::string summary;
  std::vector<PendingJob> waiting;
  std::vector<PendingJob> over_limit;  ///< These can never start
  std::vector<PendingJob> blocked;     ///< These wait for a node that has become unusable
};

/// A merge job is known by its comment, which is the folder. `cluster` needs its nodes only for `blocked`.
Progress progress_of(const Cluster& cluster, const std::vector<ListedJob>& jobs, const std::string& folder);

}  // namespace linksurvey::site
