#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "linksurvey/compare/comparison.hpp"
#include "linksurvey/diagnose/finding.hpp"
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::compare {

/// One value of one GPU in one run. A survey has millions of these, so the members are small.
struct ComparedValue {
  ComparedMetric metric;
  std::int16_t place = 0;  ///< The GPU's position, or for host memory the NUMA node
  std::int16_t concurrent_gpus = 0;
  float value = 0;
  float link_share = 0;  ///< The value as a share of the link's rate. NaN if that is not known
};

/// One run, as the rates and ratios that are compared.
struct ComparedRun {
  const NodeRecord* node = nullptr;
  std::string hardware_class;
  ComparedSettings settings;
  const results::RunMetrics* metrics = nullptr;
  int disturbed = 0;  ///< How many GPUs were in use by others. Their values are left out
  std::vector<ComparedValue> values;
};

/// Lists the measured rates of a run's GPUs and NUMA nodes, followed by the ratios between them. The result
/// points into `run`.
ComparedRun compared_run_of(const results::RunMetrics& run);

/// One node in one job.
struct ComparedJob {
  JobStanding standing;
  std::vector<ComparedRun> runs;                  ///< Its repeats, oldest first
  std::vector<diagnose::Finding> faults;          ///< The findings of this job that blame hardware
  std::vector<diagnose::Finding> earlier_faults;  ///< Those of earlier jobs that this one has not cleared
};

/// Each node's jobs, oldest first.
using NodeHistories = std::map<std::string, std::vector<ComparedJob>>;

/// Sorts the runs into `comparison.groups`, as `comparison.by` says. Each group gets its statistics, and its
/// differences from an earlier group if one fits. `comparison.notes` then says what was split or left out.
void compare_groups(const NodeHistories& histories, Comparison& comparison);

/// Compares the last two jobs of each node that has two or more.
std::vector<BeforeAndAfter> before_and_after(const NodeHistories& histories);

/// Says what became of each fault that a node had in its second-to-last job. A fault of its last job is
/// included only if a later job has seen the card in another node.
std::vector<FaultTrace> trace_faults(const NodeHistories& histories);

/// Names the settings that differ, such as "buffer size".
std::vector<std::string> unlike_settings(const ComparedSettings& first, const ComparedSettings& second);

/// The runs of one group, by the name of their node.
using GroupRuns = std::map<std::string_view, std::vector<const ComparedRun*>>;

/// The statistics of one group, before it is compared with another.
struct GroupPool {
  std::vector<GroupMetric> metrics;  ///< Sorted by metric
  std::vector<NodeLevels> levels;    ///< For each of them, the median of each node
  /// The nodes whose rates together are left out, because a different number of GPUs copied on them than on
  /// the rest.
  std::set<std::string_view> other_concurrency;
};

/// Works out the statistics of each metric over all nodes of one group.
GroupPool pool_group(const GroupRuns& runs);

}  // namespace linksurvey::compare
