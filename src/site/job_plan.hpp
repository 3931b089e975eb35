#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "linksurvey/site/slurm.hpp"
#include "node_group.hpp"
#include "settings.hpp"
#include "timing.hpp"

namespace linksurvey::site {

/// What a job asks for, other than its nodes and their GPUs.
struct Resources {
  std::int64_t minutes = 0;
  std::int64_t memory_mib = 0;  ///< Of each node, or 0 for all of it
};

/// Plans the jobs for groups of nodes. If Slurm does not accept a job as planned, `Admission` makes it
/// smaller.
struct Planner {
  Cluster cluster;
  Settings settings;
  Timing timing;
  std::filesystem::path folder;
  bool judges_with_earlier_jobs = false;  ///< The nodes have been surveyed before, as under --again
  double now = 0;

  /// Splits the groups into one group for each job, and one untested group for each reason why nodes cannot
  /// be surveyed. A job has at most --job-nodes nodes, all on one island (see `Islands`). They are also all
  /// idle or all busy, so that idle nodes do not wait for busy ones.
  std::vector<NodeGroup> plan(const std::vector<NodeGroup>& groups) const;

  /// Returns what the job asks for before Slurm has objected: all memory, and the planned time, or less if
  /// its reservation ends sooner.
  Resources wanted(const NodeGroup& job) const;
  /// The memory of the job's smallest node.
  std::int64_t memory_mib(const NodeGroup& job) const;
  /// Returns the sbatch arguments and the environment that run survey.sbatch on the job's nodes.
  BatchJob batch_job(const NodeGroup& job, const Resources& resources) const;
  /// Returns a job of one task and one minute on the group's first node, which only runs `true`. It is for
  /// testing whether Slurm accepts any job there.
  BatchJob small_job(const NodeGroup& job) const;
};

/// Returns the highest number of GPUs on any one node of these groups, or 1 if no node has any.
int most_gpus(const Cluster& cluster, const Settings& settings, const std::vector<NodeGroup>& groups);

}  // namespace linksurvey::site
