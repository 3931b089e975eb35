#pragma once

#include "rates.hpp"
#include "troubles.hpp"

// The causes of low rates, which find_slow_parts tries in turn, and the steps that they have in common.

namespace linksurvey::diagnose {

inline constexpr Advice slow_or_busy_memory{
    .for_card = "missing or slow DIMMs, or other work on the node",
    .for_grace = "the memory on the processor's module, or other work on the node"};

/// Makes one finding of the rates that are low beside `load`, which is a NIC, a drive or the user's command.
/// A rate stays open if one of its GPUs also has an unexplained slow copy without that load.
void find_slow_beside_load(Troubles& troubles, Variant load);

/// Reports the socket's memory if the experiments or the host-memory test show that it is slow. It takes the
/// checks that this explains, which include the far rates of other sockets' GPUs.
void find_slow_memory(Troubles& troubles, int socket);

/// Reports each uplink behind which every measured GPU is slow, even alone.
void find_slow_uplinks(Troubles& troubles);
/// Reports `far-slow` and takes all open rates from far memory, if the link between the sockets is to blame.
/// All far traffic crosses that link. So at least one GPU must show that it is slow, and enough GPUs must
/// fail to show that it is sound.
void find_slow_socket_link(Troubles& troubles);
/// Reports the low rates that no earlier cause has taken. These are totals and host memory, because each
/// GPU's own rates are taken by then. Rates that only warn because the class used to be faster stay open.
void find_slow_totals(Troubles& troubles);

/// Reports `unstable` if the GPU's samples spread widely, or if its copies are slow and its link keeps
/// retraining.
void find_unsteady_gpu(Troubles& troubles, const GpuRecord& gpu);
/// Reports `locality-wrong` if the GPU is faster from far memory than from near memory. It also takes the
/// node's low totals, and the GPU's own low rates that this can explain.
void find_swapped_locality(Troubles& troubles, const GpuRecord& gpu);
/// Reports `no-overlap` if the GPU's copies and kernels do not run at the same time. It also takes the low
/// pipeline rates that the GPU is part of.
void find_no_overlap(Troubles& troubles, const GpuRecord& gpu);
/// Makes one finding of a GPU's own low rates over its host link, which no shared part has explained. It also
/// takes the low totals that the GPU is part of.
void find_slow_link(Troubles& troubles, const GpuRecord& gpu);
/// Makes one finding of the low rates of copies inside a GPU.
void find_slow_gpu_memory(Troubles& troubles, const GpuRecord& gpu);

/// Whether a part of this node could be to blame for an open check. That is so unless the check only warns
/// because the whole class used to be faster.
bool points_at_a_part(const check::Check& check);

/// Returns the code for a low rate that has no more specific one: `below-criteria` if its limit comes from
/// the criteria, and otherwise `outlier`.
FindingCode general_code(const check::Check& lead);

/// Returns the check on one of a GPU's own rates, whether or not it is open. Returns null if that rate has no
/// value. Fields that `key` leaves out mean a copy, alone, from near memory.
const check::Check* own_row(const Troubles& troubles, GpuPosition gpu, const MetricKey& key);

/// The checks on the GPU's upload and download, alone from near memory, that do not pass and that no finding
/// explains yet. A warning that only says that the whole class used to be faster is left out.
Rows unexplained_near_copies(const Troubles& troubles, GpuPosition gpu);

/// Adds a finding whose message quotes the worst of `rows`.
Finding& report_worst(Troubles& troubles, FindingCode code, Rows rows, GpuList gpus);

/// Lets the finding that was reported last explain every open total that any of these GPUs is part of.
void take_totals_of(Troubles& troubles, const GpuList& gpus);

}  // namespace linksurvey::diagnose
