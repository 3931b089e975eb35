#pragma once

#include "troubles.hpp"

// Which parts each rate crosses, and how far down it is.

namespace linksurvey::diagnose {

MetricId near_copy(Direction direction);

const MetricKey& key_of(const check::Check& check);

bool crosses_link(const check::Check& check);

/// A rate of one GPU alone over its host link, or its soak.
bool is_own_link_rate(const check::Check& check, GpuPosition gpu);

/// A rate that several GPUs made at once.
bool is_total(const check::Check& check);

bool is_far(const check::Check& check);

bool is_near_copy(const check::Check& check);

bool overlaps(const check::Check& check, const GpuList& gpus);

/// Its value as a share of what a healthy part gives. NaN for null, and where that is not known.
double share_of(const check::Check* check);

/// Clearly under what a healthy part gives, though perhaps not under a limit.
bool is_slow(const check::Check* check);

/// Whether a fault that leaves `share` of a rate could have brought this one down as far as it is.
bool accounts_for(double share, const check::Check& check);

/// Whether the socket's memory is slow for its own cores, against the peers or against the other sockets.
bool has_slow_memory(const check::NodeTable& table, int socket);

/// The rate of a GPU's copy alone from near memory. NaN where there is none.
double copy_rate(const results::RunMetrics& run, GpuPosition gpu, Direction direction);

/// GPUs that move more together than one does alone are not held back by the uplink that they share.
bool gain_together(const results::RunMetrics& run, const GpuList& gpus, Direction direction);

/// The lowest hop that all of them pass. Nothing where the topology shows none.
std::optional<HopAtFault> common_hop(const results::RunMetrics& run, const GpuList& gpus);

GpuList uplink_group_of(const results::RunMetrics& run, GpuPosition gpu);

}  // namespace linksurvey::diagnose
