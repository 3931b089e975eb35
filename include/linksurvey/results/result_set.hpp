#pragma once

#include <string>
#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::results {

/// One node's runs in one job, oldest first. There are several if the job repeated the survey.
using JobRuns = std::vector<const RunMetrics*>;

/// The runs that have the same job id and are close together in time. The id is not enough, because Slurm
/// reuses ids.
struct Job {
  std::string id;
  double start = 0;  ///< Seconds since 1970: the median over its nodes
  std::size_t nodes = 0;
  std::vector<const RunMetrics*> runs;  ///< By node, then by time
};

/// A job needs this many nodes for a reliable start time. With fewer, one wrong clock shifts the median.
inline constexpr std::size_t least_nodes_to_tell_time = 3;
inline constexpr double seconds_in_day = 86'400;

/// Whether a wrong clock may have put two jobs in the wrong order. That is so if `later` has the lower job
/// id, and at least one of the jobs has too few nodes for a reliable start time. The result is false if the
/// id has fallen by half or more, as from 9000 to 12, or if either id is not a number.
bool is_order_in_doubt(const Job& earlier, const Job& later);

struct NodeHistory {
  std::string name;
  std::vector<JobRuns> jobs;  ///< Oldest first, and never empty

  const RunMetrics& last_run() const { return *jobs.back().back(); }
};

/// All runs of the input files, grouped by node and by job. `check`, `compare`, `predict` and the summary all
/// read this.
class ResultSet {
 public:
  /// Sorts the runs into jobs and into a history for each node. If `runs` has several copies of one run, only
  /// the most complete copy is used.
  explicit ResultSet(std::vector<RunMetrics> runs, std::vector<ExpectedNode> expected = {});
  ResultSet(ResultSet&&) = default;

  /// Returns the nodes that have a run, in host order.
  const std::vector<NodeHistory>& nodes() const { return nodes_; }
  /// Returns the jobs, oldest first.
  const std::vector<Job>& jobs() const { return jobs_; }
  /// Returns the nodes that should have reported. `read_results` lists each of them once, in host order.
  const std::vector<ExpectedNode>& expected() const { return expected_; }
  bool simulated() const { return !runs_.empty() && runs_.front().facts.node.simulated; }

 private:
  std::vector<RunMetrics> runs_;
  std::vector<Job> jobs_;
  std::vector<NodeHistory> nodes_;
  std::vector<ExpectedNode> expected_;
};

/// Reads surveys and part files into one ResultSet. A run that is in several files counts once.
/// `also_expected` adds to the nodes that the files expect. Throws InputError if a file cannot be read, or if
/// simulated and real runs are mixed.
ResultSet read_results(const std::vector<std::string>& files,
                       const std::vector<ExpectedNode>& also_expected = {});

}  // namespace linksurvey::results
