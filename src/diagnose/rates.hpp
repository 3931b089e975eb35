#pragma once

#include "troubles.hpp"

// Which parts each rate crosses, and how far it is under a healthy rate.

namespace linksurvey::diagnose {

/// A rate under this share of a healthy one is slow, even if it is not under a limit.
inline constexpr double lowest_normal_share = 0.96;

/// Returns the metric of a copy by one GPU alone from near memory.
MetricId near_copy(Direction direction);

const MetricKey& key_of(const check::Check& check);

/// Whether the check's test uses the link between host and GPU. Copies inside a GPU and the host-memory test
/// do not. This means nothing for a check on a fact, which has no test.
bool crosses_link(const check::Check& check);

/// Whether the check is on a rate of just this GPU over its host link. That is a rate alone, or the GPU's
/// rate in a soak.
bool is_own_link_rate(const check::Check& check, GpuPosition gpu);

/// Whether the check is on a sum of rates: that of a pair, an uplink, a socket or all GPUs. An uplink's sum
/// may also be that of one GPU and the NIC or drive beside it.
bool is_total(const check::Check& check);

bool is_far(const check::Check& check);

/// Whether the rate of the check's test depends on the host's processors and settings. That is so for
/// pipelines, pageable copies, loaded copies, sweeps, `beside` and the latency.
bool depends_on_host(const check::Check& check);

/// Whether the check is on a copy by one GPU alone from near memory, in either direction.
bool is_near_copy(const check::Check& check);

/// Whether the check is about any of these GPUs.
bool is_about_any_of(const check::Check& check, const GpuList& gpus);

/// Returns the check's value as a share of what a healthy part gives, such as 0.8 for 44 GB/s where 55 is
/// normal. It is NaN if the check is null or the healthy rate is not known.
double share_of_normal(const check::Check* check);

/// Whether the rate is under 96% of a healthy one, even if it passes. It is false if that is not known.
bool is_under_normal_rate(const check::Check* check);

/// Whether a fault that leaves `share` of a healthy rate is enough to explain this check's rate. The rate may
/// be 10% under that share, or 30% in a test that varies. For example, a link at half speed (0.5) explains a
/// copy at 45% of its healthy rate or more. It is true if the healthy rate is not known.
bool accounts_for(double share, const check::Check& check);

/// Whether the host-memory test shows that the socket's memory is slow for its own cores. Either two or more
/// checks on that memory do not pass, or the socket reads at under 60% of another socket's rate.
bool has_slow_memory(const check::NodeTable& table, int socket);

/// The rate of a GPU's copy alone from near memory. NaN where there is none.
double copy_rate(const results::RunMetrics& run, GpuPosition gpu, Direction direction);

/// Whether the GPUs move over 4% more together than the fastest of them does alone. If so, their shared
/// uplink has room to spare, and cannot be what limits one GPU alone.
bool move_more_together(const results::RunMetrics& run, const GpuList& gpus, Direction direction);

/// Returns the hop nearest to the GPUs that is on the path of all of them, or nothing if the topology shows
/// none.
std::optional<HopAtFault> common_hop(const results::RunMetrics& run, const GpuList& gpus);

/// Returns all GPUs on the same uplink as this one, which is among them.
GpuList uplink_group_of(const results::RunMetrics& run, GpuPosition gpu);

}  // namespace linksurvey::diagnose
