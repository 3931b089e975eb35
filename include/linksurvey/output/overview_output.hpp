#pragma once

#include <string>
#include <vector>

#include "linksurvey/compare/trend.hpp"
#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::output {

/// Returns what `show` prints: a table with a row for each group, then each group's hardware and what slows
/// its GPUs, and the fastest groups.
std::string overview_text(const std::vector<compare::GroupOverview>& groups, bool simulated);

/// Returns the section "Over time", or nothing if there are no trends. It gives each group's history, its
/// sudden changes and its drifting GPUs. Without `all`, it lists only the largest few changes and drifts.
std::string trends_text(const std::vector<compare::Trend>& trends, bool all);

/// What `show --node` tells of one node.
struct NodeDetail {
  const results::NodeHistory* history = nullptr;
  const diagnose::NodeVerdict* verdict = nullptr;
  std::vector<Measurement> pairs;  ///< The near copies in pairs of its latest job
};

/// Returns what `show --node` prints. That is the node's GPUs with their health, their rates in pairs and
/// beside a load, its PCIe tree, and its history.
std::string node_text(const NodeDetail& node);

/// Returns what `show --json` prints. The key "nodes" is left out if `nodes` is empty.
std::string overview_json(const std::vector<compare::GroupOverview>& groups, bool simulated,
                          const std::vector<NodeDetail>& nodes);

}  // namespace linksurvey::output
