#pragma once

#include <string>
#include <vector>

#include "linksurvey/model/layout.hpp"
#include "linksurvey/model/result.hpp"

// What a machine does not show, and what follows for a survey: one sentence each.

namespace linksurvey::measure {

using Notes = std::vector<std::string>;

/// Locality, switches, and NUMA nodes that cannot be used.
Notes blind_spots(const Layout& layout);

/// Link states and error counters, for the hops of some GPUs.
Notes blind_spots(const std::vector<Hop>& hops);

/// Both of those, and what NVML does not tell, for a node whose GPUs have been inspected.
Notes blind_spots(const Layout& layout, const NodeResult& node);

/// "GPUs 0, 1: near NUMA node 0, far 2" for each group of GPUs whose locality the topology shows.
Notes placement_notes(const NodeResult& node);

}  // namespace linksurvey::measure
