#pragma once

#include <string>
#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::results {

/// One node's runs in one job, oldest first: its repeats.
using JobRuns = std::vector<const RunMetrics*>;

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
  const std::vector<ExpectedNode>& expected() const { return expected_; }
  bool simulated() const { return !runs_.empty() && runs_.front().facts.node.simulated; }

 private:
  std::vector<RunMetrics> runs_;
  std::vector<NodeHistory> nodes_;
  std::vector<ExpectedNode> expected_;
};

/// Reads surveys and parts, which may overlap. Throws InputError, also for simulated runs with real ones.
ResultSet read_results(const std::vector<std::string>& files,
                       const std::vector<ExpectedNode>& also_expected = {});

}  // namespace linksurvey::results
