#pragma once

#include "history.hpp"

// What one node contributes to its class. The class's levels and its usual hardware are worked out from the
// contributions of its nodes.

namespace linksurvey::check {

/// The latest rates of one part of a node.
struct PartValues {
  Part part;
  MetricValues values;
  MetricSet on_busy_host;  ///< The rates that were last measured while other work loaded the host
};

/// What one node contributes to its class after one of its jobs.
struct Contribution {
  std::size_t node = 0;  ///< Index in `ResultSet::nodes`
  std::size_t job = 0;   ///< Index in `ResultSet::jobs`
  const results::RunMetrics* hardware = nullptr;
  std::vector<PartValues> parts;
  std::vector<PcieLink> links;  ///< The slowest hop of each GPU, by position
  bool has_weak_gpu = false;    ///< A slow or lost GPU leaves more bandwidth to the others
};
using Contributions = std::vector<const Contribution*>;

/// Returns what the node with this index in `fleet.nodes()` contributes after each of its jobs, oldest first.
std::vector<Contribution> contributions_of(const results::ResultSet& fleet, std::size_t node);

}  // namespace linksurvey::check
