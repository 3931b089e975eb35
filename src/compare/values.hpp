#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "linksurvey/compare/comparison.hpp"
#include "linksurvey/diagnose/finding.hpp"
#include "linksurvey/results/result_set.hpp"

namespace linksurvey::compare {

/// One figure of one GPU in one run. A survey has millions, so they are small.
struct ComparedValue {
  ComparedMetric figure;
  std::int16_t place = 0;  ///< The GPU's position, or for host memory the NUMA node
  std::int16_t concurrent_gpus = 0;
  float value = 0;
  float link_share = 0;  ///< NaN where no known link carries it
};

/// One run, as the rates and ratios that are compared.
struct ComparedRun {
  const NodeRecord* node = nullptr;
  std::string hardware_class;
  ComparedSettings settings;
  const results::RunMetrics* metrics = nullptr;
  int disturbed = 0;  ///< GPUs whose figures are left out
  std::vector<ComparedValue> values;
};

ComparedRun compared_run_of(const results::RunMetrics& run);

/// One node in one job.
struct ComparedJob {
  JobStanding standing;
  std::vector<ComparedRun> runs;               ///< Its repeats, oldest first
  std::vector<diagnose::Finding> faults;       ///< The findings of this job that blame hardware
  std::vector<diagnose::Finding> open_faults;  ///< Those of earlier jobs that this one has not cleared
};

/// Each node's jobs, oldest first.
using NodeHistories = std::map<std::string, std::vector<ComparedJob>>;

/// Fills in the groups, their figures and differences, and notes on what was split or left out.
void compare_groups(const NodeHistories& histories, Comparison& comparison);

/// Of the nodes that have two jobs or more.
std::vector<BeforeAndAfter> before_and_after(const NodeHistories& histories);

/// The faults of each node's last job but one, and those of cards that have since been seen elsewhere.
std::vector<FaultTrace> trace_faults(const NodeHistories& histories);

/// In words: "buffer size", "--share-gpu".
std::vector<std::string> unlike_settings(const ComparedSettings& first, const ComparedSettings& second);

/// A node's runs that have one class and one set of settings, by node.
using GroupRuns = std::map<std::string_view, std::vector<const ComparedRun*>>;

struct GroupPool {
  std::vector<GroupMetric> figures;  ///< In order, and not yet compared with anything
  std::vector<NodeLevels> levels;    ///< For each of them, the median of each node
  /// Nodes that ran a figure with another number of GPUs at once than most did, and are left out of it.
  std::set<std::string_view> other_concurrency;
};

GroupPool pool_group(const GroupRuns& runs);

}  // namespace linksurvey::compare
