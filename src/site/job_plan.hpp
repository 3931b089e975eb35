#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "linksurvey/site/slurm.hpp"
#include "node_group.hpp"
#include "settings.hpp"
#include "timing.hpp"

namespace linksurvey::site {

/// What a job asks for beside its nodes and their GPUs.
struct Resources {
  std::int64_t minutes = 0;
  std::int64_t memory_mib = 0;  ///< Of each node, or 0 for all of it
};

/// Turns groups of nodes into the jobs that we would like to run. Slurm may not take them as they are.
struct Planner {
  Cluster cluster;
  Settings settings;
  Timing timing;
  std::filesystem::path folder;
  bool judges_with_earlier_jobs = false;  ///< The nodes have been surveyed before, as under --again
  double now = 0;

  /// Returns a group for each job, and groups of untested nodes. Every node is in exactly one. The nodes of a
  /// job share an island, and are all idle or all busy, so that idle nodes do not wait for busy ones.
  std::vector<NodeGroup> plan(const std::vector<NodeGroup>& groups) const;

  Resources wanted(const NodeGroup& job) const;
  /// The memory of the job's smallest node.
  std::int64_t memory_mib(const NodeGroup& job) const;
  BatchJob batch_job(const NodeGroup& job, const Resources& resources) const;
  /// A job on one core and one GPU of the group's first node.
  BatchJob small_job(const NodeGroup& job) const;
};

/// The most GPUs that any of these nodes has, and at least one.
int most_gpus(const Cluster& cluster, const Settings& settings, const std::vector<NodeGroup>& groups);

}  // namespace linksurvey::site
