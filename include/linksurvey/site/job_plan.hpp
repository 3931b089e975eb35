#pragma once

#include <string>
#include <vector>

#include "linksurvey/site/cluster.hpp"
#include "linksurvey/site/node_group.hpp"
#include "linksurvey/site/request.hpp"

namespace linksurvey::site {

struct PlannedJob {
  NodeGroup group;
  std::vector<std::string> sbatch_options;  ///< The user's own follow these, and override them
};

struct JobPlan {
  std::vector<PlannedJob> jobs;
  std::vector<NodeGroup> deferred;  ///< Beyond the number of jobs that may be queued; left to the merge job
  std::vector<NodeGroup> untested;
  std::vector<std::string> merge_options;
  std::vector<std::string> notes;
};

/// Splits each group into jobs that Slurm can start. Every node is in exactly one group of the plan.
JobPlan plan_jobs(const Cluster& cluster, const Request& request, const std::vector<NodeGroup>& groups);

/// At most `count` lists, whose lengths differ by at most one.
std::vector<std::vector<std::string>> split_evenly(const std::vector<std::string>& nodes, std::size_t count);

}  // namespace linksurvey::site
