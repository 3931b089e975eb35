#pragma once

#include <vector>

#include "linksurvey/model/layout.hpp"
#include "linksurvey/model/result.hpp"

namespace linksurvey::measure {

/// Whether the job's allocation has at least one core of this NUMA node.
bool has_usable_cores(const NumaNode& node);

/// Returns null if the machine has no such NUMA node, or if that node has no processors.
const NumaNode* find_numa(const std::vector<NumaNode>& nodes, NumaId os_index);

/// Gives each GPU its root port, its slot, and its near and far NUMA node. GPUs that have several near nodes
/// are spread over them. If the layout shows no near node, one is guessed from the GPUs' PCI order.
void place_gpus(const Layout& layout, std::vector<GpuRecord>& gpus);

/// The NUMA nodes from which to try a GPU whose near node is hidden: one usable node of each socket. On a
/// machine with one socket, it is every usable node.
std::vector<NumaId> locality_candidates(const std::vector<NumaNode>& nodes);

/// Whether a hidden near node can be found by measuring. That needs at least two candidates, and the
/// allocation must allow a trial on every socket that has memory (with one socket, on every such NUMA node).
bool can_find_locality(const std::vector<NumaNode>& nodes);

/// Sets the GPU's near NUMA node to the one from which it copied fastest in `trials`. If the guessed node is
/// within 2% of the fastest, the guess is kept, so that the GPUs stay spread over the nodes. If a candidate
/// has no trial, the GPU is left unchanged.
void settle_locality(GpuRecord& gpu, const std::vector<NumaNode>& nodes,
                     const std::vector<Measurement>& trials);

}  // namespace linksurvey::measure
