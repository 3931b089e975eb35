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

/// Reports `uplink-slow` for each uplink that limits even one GPU alone. Every measured GPU behind it is then
/// slow, and together they move no more than one does alone.
void find_slow_uplinks(Troubles& troubles);
/// Reports `far-slow` and takes all open rates from far memory, if the link between the sockets is to blame.
/// That takes two things:
/// - Some GPU has an open far rate, and has lost clearly more from far memory than from near memory.
/// - Enough GPUs do not show that the link is sound. A GPU shows that by a normal rate from far memory.
void find_slow_socket_link(Troubles& troubles);
/// Reports the low rates that no earlier cause has taken. These are totals and host memory, because the
/// causes for one GPU run first. Rates that only warn because the class used to be faster stay open.
void find_remaining_low_rates(Troubles& troubles);

/// Reports `unstable` if the GPU's samples spread widely, or if its copies are slow and its link keeps
/// retraining.
void find_unsteady_gpu(Troubles& troubles, const GpuRecord& gpu);
/// Reports `locality-wrong` if the GPU is faster from far memory than from near memory. It also takes the low
/// rates that this explains: all totals, those that other GPUs measured at the same time, and the GPU's own.
/// Its own stay open if it is too slow from far memory as well.
void find_swapped_locality(Troubles& troubles, const GpuRecord& gpu);
/// Reports `no-overlap` if the GPU's copies and kernels do not run at the same time. It also takes the low
/// pipeline rates that the GPU is part of.
void find_no_overlap(Troubles& troubles, const GpuRecord& gpu);
/// Makes one finding of a GPU's own low rates over its host link, which no shared part has explained. The
/// worst rate decides the code, the suspects and whether the experiments are quoted. It also takes the low
/// totals that the GPU is part of.
void find_gpu_slow_over_link(Troubles& troubles, const GpuRecord& gpu);
/// Makes one finding of the low rates of copies inside a GPU.
void find_slow_gpu_memory(Troubles& troubles, const GpuRecord& gpu);

/// Whether an open check may show a fault of this node. It is false only for a warning that the whole class
/// used to be faster.
bool may_be_fault_of_this_node(const check::Check& check);

/// Returns the code for a low rate that has no more specific one: `below-criteria` if its limit comes from
/// the criteria, and otherwise `outlier`.
FindingCode outlier_or_below_criteria(const check::Check& lead);

/// Returns the check on one of a GPU's own rates, whether or not it is open. Returns null if that rate has no
/// value. Fields that `key` leaves out mean a copy, alone, from near memory.
const check::Check* gpu_rate_check(const Troubles& troubles, GpuPosition gpu, const MetricKey& key);

/// Returns the open checks on the GPU's upload and download, alone from near memory. They stay open. A
/// warning that only says that the whole class used to be faster is left out.
Rows unexplained_near_copies(const Troubles& troubles, GpuPosition gpu);

/// Adds a finding whose message quotes the worst of `rows`.
Finding& report_worst(Troubles& troubles, FindingCode code, Rows rows, GpuList gpus);

/// Lets the finding that was reported last explain every open total that any of these GPUs is part of.
void take_totals_of(Troubles& troubles, const GpuList& gpus);

}  // namespace linksurvey::diagnose
