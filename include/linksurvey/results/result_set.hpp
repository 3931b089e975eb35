#pragma once

#include <string>
#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::results {

/// One node's runs in one job, oldest first: its repeats.
using JobRuns = std::vector<const RunMetrics*>;

/// Runs of one job id that lie together in time. Slurm reuses ids.
struct Job {
  std::string id;
  double start = 0;  ///< Seconds since 1970, by the clocks of most nodes
  std::size_t nodes = 0;
  std::vector<const RunMetrics*> runs;  ///< By node, then by time
};

/// With fewer nodes, one wrong clock decides a job's start.
inline constexpr std::size_t least_nodes_to_tell_time = 3;
inline constexpr double seconds_in_day = 86'400;

/// Whether the ids of two jobs contradict their order, where that rests on one node's clock.
bool is_order_in_doubt(const Job& earlier, const Job& later);

struct NodeHistory {
  std::string name;
  std::vector<JobRuns> jobs;  ///< Oldest first, and at least one

  const RunMetrics& last_run() const { return *jobs.back().back(); }
};

/// What `check`, `compare`, `predict` and the summary read: every run once, by node and job.
class ResultSet {
 public:
  /// Keeps the furthest copy of each run.
  explicit ResultSet(std::vector<RunMetrics> runs, std::vector<ExpectedNode> expected = {});
  ResultSet(ResultSet&&) = default;

  /// In host order, as is `expected`, which has each name once.
  const std::vector<NodeHistory>& nodes() const { return nodes_; }
  /// Oldest first.
  const std::vector<Job>& jobs() const { return jobs_; }
  const std::vector<ExpectedNode>& expected() const { return expected_; }
  bool simulated() const { return !runs_.empty() && runs_.front().facts.node.simulated; }

 private:
  std::vector<RunMetrics> runs_;
  std::vector<Job> jobs_;
  std::vector<NodeHistory> nodes_;
  std::vector<ExpectedNode> expected_;
};

/// Reads surveys and parts, which may overlap. Throws InputError, also for simulated runs with real ones.
ResultSet read_results(const std::vector<std::string>& files,
                       const std::vector<ExpectedNode>& also_expected = {});

}  // namespace linksurvey::results
