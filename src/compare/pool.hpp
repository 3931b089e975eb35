#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "digest.hpp"

namespace linksurvey::compare {

/// A node's runs that have one class and one set of settings, by node.
using GroupRuns = std::map<std::string_view, std::vector<const ComparedRun*>>;

struct GroupPool {
  std::vector<GroupFigure> figures;  ///< In order, and not yet compared with anything
  std::vector<NodeLevels> levels;    ///< For each of them, the median of each node
  /// Nodes that ran a figure with another number of GPUs at once than most did, and are left out of it.
  std::set<std::string_view> other_concurrency;
};

GroupPool pool_group(const GroupRuns& runs);

}  // namespace linksurvey::compare
