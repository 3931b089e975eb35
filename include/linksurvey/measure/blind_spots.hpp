#pragma once

#include <string>
#include <vector>

#include "linksurvey/model/layout.hpp"
#include "linksurvey/model/result.hpp"

// Sentences that tell the user what a machine does not show, and what that means for a survey.

namespace linksurvey::measure {

using Notes = std::vector<std::string>;

/// Returns notes on the GPUs whose near NUMA node or root port is hidden, and on the NUMA nodes that cannot
/// be used.
Notes blind_spots(const Layout& layout);

/// Returns notes on the link states and error counters of these hops that cannot be read, or not exactly.
Notes blind_spots(const std::vector<Hop>& hops);

/// Returns both kinds of notes above, and notes on what NVML or the PCI bus does not show of a GPU. It leaves
/// out the hops of GPUs that do not copy over PCIe. The node's GPUs must have been inspected.
Notes blind_spots(const Layout& layout, const NodeResult& node);

/// Returns lines such as "GPUs 0, 1: near is NUMA node 0, and far is 2". They list only the ready GPUs whose
/// near node is known from the topology.
Notes placement_notes(const NodeResult& node);

}  // namespace linksurvey::measure
