#pragma once

#include <vector>

#include "linksurvey/model/layout.hpp"
#include "linksurvey/model/result.hpp"

namespace linksurvey::measure {

/// Whether the job's allocation has at least one core of this NUMA node.
bool has_usable_cores(const NumaNode& node);

/// Returns the NUMA node with that index, or null if `nodes` does not have it. A layout lists only the NUMA
/// nodes that have processors, so null can also mean a node without any.
const NumaNode* find_numa(const std::vector<NumaNode>& nodes, NumaId os_index);

/// Gives each GPU its root port, its slot, and its near and far NUMA node. GPUs that have several near nodes
/// are spread over them. If the layout shows no near node, one is guessed from the GPUs' PCI order.
void place_gpus(const Layout& layout, std::vector<GpuRecord>& gpus);

/// Returns the NUMA nodes from which to try a GPU whose near node is hidden: the first usable node of each
/// socket, or every usable node on a machine with one socket. A node is usable if the allocation has its
/// memory and one of its cores.
std::vector<NumaId> locality_candidates(const std::vector<NumaNode>& nodes);

/// Whether a hidden near node can be found by measuring. That needs at least two candidates, and the
/// allocation must allow a trial on every socket that has memory (with one socket, on every such NUMA node).
bool can_find_locality(const std::vector<NumaNode>& nodes);

/// Sets the GPU's near NUMA node to the one from which it copied fastest in `trials`. If the node that
/// `place_gpus` guessed is within 2% of the fastest, the guess is kept, so that the GPUs stay spread over the
/// nodes. The GPU's locality becomes `tied` if several nodes are that close, and otherwise `measured`. The
/// GPU is left unchanged unless it has a successful trial from every candidate.
void settle_locality(GpuRecord& gpu, const std::vector<NumaNode>& nodes,
                     const std::vector<Measurement>& trials);

}  // namespace linksurvey::measure
