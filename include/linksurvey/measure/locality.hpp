#pragma once

#include <vector>

#include "linksurvey/model/layout.hpp"
#include "linksurvey/model/result.hpp"

namespace linksurvey::measure {

bool has_usable_cores(const NumaNode& node);

/// Null where the machine has no such node with processors.
const NumaNode* find_numa(const std::vector<NumaNode>& nodes, NumaId os_index);

/// Gives each GPU its root port, slot, and near and far node. GPUs that are near the same several nodes are
/// spread over them. Where the layout hides locality it stays unknown, with a guess from the PCI order.
void place_gpus(const Layout& layout, std::vector<GpuRecord>& gpus);

/// Where to try a GPU of unknown locality: a usable node of each socket, or on one socket every node.
std::vector<NumaId> locality_candidates(const std::vector<NumaNode>& nodes);

/// Whether there is a choice, and the allocation allows a trial from every side of it.
bool can_find_locality(const std::vector<NumaNode>& nodes);

/// Calls the node of the fastest trial near. In a tie the guess stands, so that GPUs stay spread. Where a
/// node gave no trial, locality stays unknown.
void settle_locality(GpuRecord& gpu, const std::vector<NumaNode>& nodes,
                     const std::vector<Measurement>& trials);

}  // namespace linksurvey::measure
