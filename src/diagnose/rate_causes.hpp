#pragma once

#include "rates.hpp"
#include "troubles.hpp"

// The causes of low rates, which find_slow_parts tries in turn, and the steps that they have in common.

namespace linksurvey::diagnose {

inline constexpr Advice slow_or_busy_memory{
    .for_card = "missing or slow DIMMs, or other work on the node",
    .for_grace = "the memory on the processor's module, or other work on the node"};

/// Rates that are low beside a NIC, a drive or the user's command, though the GPU is normal without that
/// load.
void find_slow_beside_load(Troubles& troubles, Variant load);

/// A socket whose memory is slow, and the rates of its GPUs that this explains.
void find_slow_memory(Troubles& troubles, int socket);

/// Uplinks behind which every GPU is slow, even alone.
void find_slow_uplinks(Troubles& troubles);
/// All far traffic crosses the link between the sockets, so it is blamed only if most of a socket's GPUs are
/// slow from far memory.
void find_slow_socket_link(Troubles& troubles);
/// Totals and host memory that are low though every GPU is normal alone.
void find_slow_totals(Troubles& troubles);

/// A GPU whose samples spread widely, or whose link keeps retraining.
void find_unsteady_gpu(Troubles& troubles, const GpuRecord& gpu);
/// A GPU that is faster from far memory than from near memory.
void find_swapped_locality(Troubles& troubles, const GpuRecord& gpu);
/// A GPU whose copies and kernels do not run at the same time.
void find_no_overlap(Troubles& troubles, const GpuRecord& gpu);
/// A GPU's low rates over its host link, which no shared part has explained.
void find_slow_link(Troubles& troubles, const GpuRecord& gpu);
/// Low rates of copies inside a GPU.
void find_slow_gpu_memory(Troubles& troubles, const GpuRecord& gpu);

/// False for a rate that only warns because the whole class used to be faster. No part of this node explains
/// that.
bool points_at_a_part(const check::Check& check);

/// `below-criteria` or `outlier`, for a low rate that has no more specific code.
FindingCode general_code(const check::Check& lead);

/// The check on one of a GPU's own rates. Null where there is none.
const check::Check* own_row(const Troubles& troubles, GpuPosition gpu, const MetricKey& key);

/// The checks on the GPU's upload and download, alone from near memory, that do not pass and that no finding
/// explains yet. A warning that only says that the whole class used to be faster is left out.
Rows unexplained_near_copies(const Troubles& troubles, GpuPosition gpu);

/// Adds a finding whose message quotes the worst of `rows`.
Finding& report_worst(Troubles& troubles, FindingCode code, Rows rows, GpuList gpus);

/// Lets the latest finding account for every total that these GPUs are part of.
void take_totals_of(Troubles& troubles, const GpuList& gpus);

}  // namespace linksurvey::diagnose
