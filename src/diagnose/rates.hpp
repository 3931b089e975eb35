#pragma once

#include "troubles.hpp"

// Which parts each rate crosses, and how far it is under a healthy rate.

namespace linksurvey::diagnose {

/// A rate under this share of a healthy one is slow, even if it is not under a limit.
inline constexpr double lowest_normal_share = 0.96;

/// The copy of one GPU alone from near memory.
MetricId near_copy(Direction direction);

const MetricKey& key_of(const check::Check& check);

bool crosses_link(const check::Check& check);

/// A rate of one GPU alone over its host link, or its soak.
bool is_own_link_rate(const check::Check& check, GpuPosition gpu);

/// A rate that several GPUs made at once.
bool is_total(const check::Check& check);

bool is_far(const check::Check& check);

/// Whether its test depends mostly on the host's processors, as pipelines, pageable copies and latency do.
bool depends_on_host(const check::Check& check);

/// A copy of one GPU alone from near memory, in either direction.
bool is_near_copy(const check::Check& check);

/// Whether the check is about any of these GPUs.
bool overlaps(const check::Check& check, const GpuList& gpus);

/// Its value as a share of what a healthy part gives. NaN for null, and where that is not known.
double share_of(const check::Check* check);

bool is_slow(const check::Check* check);

/// Whether a fault that leaves `share` of a healthy rate is enough to explain this check. For example, a link
/// at half speed (0.5) explains a copy at 48% of its usual rate, and not one at 20%.
bool accounts_for(double share, const check::Check& check);

/// Whether the socket's memory is slow for its own cores, against the peers or against the other sockets.
bool has_slow_memory(const check::NodeTable& table, int socket);

/// The rate of a GPU's copy alone from near memory. NaN where there is none.
double copy_rate(const results::RunMetrics& run, GpuPosition gpu, Direction direction);

/// Whether the GPUs move more together than one does alone. If they do, their uplink is not what limits one.
bool gain_together(const results::RunMetrics& run, const GpuList& gpus, Direction direction);

/// The lowest hop that all of them pass. Nothing where the topology shows none.
std::optional<HopAtFault> common_hop(const results::RunMetrics& run, const GpuList& gpus);

GpuList uplink_group_of(const results::RunMetrics& run, GpuPosition gpu);

}  // namespace linksurvey::diagnose
