#pragma once

#include <string>
#include <vector>

#include "linksurvey/check/table.hpp"
#include "linksurvey/model/each_way.hpp"

namespace linksurvey::diagnose {

/// The results that a node's checks used. A large fleet has too many checks to keep, so the report draws
/// from this summary of them.
struct DecidingResults {
  /// The run that shows which parts the node has. Null if the node never reported.
  const results::RunMetrics* hardware = nullptr;
  /// Each GPU's rates in bytes a second, without pairs and soaks. Host memory is that of its near NUMA node.
  std::vector<MetricValues> gpu_rates;
  /// A near copy alone fails under this rate. Where the GPUs' limits differ, it is the lowest of them.
  EachWay copy_limit;
  /// What a healthy GPU gives in that copy, chosen in the same way.
  EachWay copy_normal;
  /// The runs of the latest job, and the earlier runs from which a check has its value.
  std::vector<std::string> runs;
};

/// Collects that summary from a table. It is empty for a node that never reported.
DecidingResults deciding_results_of(const check::NodeTable& table);

}  // namespace linksurvey::diagnose
