#pragma once

#include <map>
#include <string>
#include <vector>

#include "linksurvey/check/finding.hpp"
#include "linksurvey/compare/comparison.hpp"
#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::compare {

/// One figure of one GPU in one run. A survey has millions, so they are small.
struct ComparedValue {
  ComparedFigure figure;
  std::int16_t place = 0;  ///< The GPU's position, or for host memory the NUMA node
  std::int16_t concurrent_gpus = 0;
  float value = 0;
  float link_share = 0;  ///< NaN where no known link carries it
};

/// What a comparison keeps of one run of one node.
struct ComparedRun {
  std::string partition;
  std::string label;
  std::string hardware_class;
  ComparedSettings settings;
  double started_unix_seconds = 0;
  std::vector<std::string> cards;  ///< UUIDs by position; empty where the driver gave none
  GpuList disturbed;               ///< Their figures are left out
  std::vector<ComparedValue> values;
};

ComparedRun compared_run_of(const NodeResult& result);

/// One node in one job.
struct ComparedJob {
  JobStanding standing;
  std::vector<ComparedRun> runs;       ///< Its repeats, oldest first
  std::vector<check::Finding> faults;  ///< The findings that blame hardware
};

/// Each node's jobs, oldest first.
using NodeHistories = std::map<std::string, std::vector<ComparedJob>>;

/// Fills in each job's standing, and the faults of each node's last two. `fleet` holds the same runs.
void add_findings(results::ResultSet fleet, NodeHistories& histories);

/// Fills in the groups, their figures and differences, and notes on what was split or left out.
void compare_groups(const NodeHistories& histories, Comparison& comparison);

/// Of the nodes that have two jobs or more.
std::vector<BeforeAndAfter> before_and_after(const NodeHistories& histories);

/// The faults of each node's last job but one, and those of cards that have since been seen elsewhere.
std::vector<FaultTrace> trace_faults(const NodeHistories& histories);

/// In words: "buffer size", "--share-gpu".
std::vector<std::string> unlike_settings(const ComparedSettings& first, const ComparedSettings& second);

}  // namespace linksurvey::compare
