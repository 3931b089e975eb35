#pragma once

#include <vector>

namespace linksurvey::inline model {

// Unscoped, so that an id can index a table and be printed. Neither an int nor another kind of id converts
// to one.

/// Among the node's GPUs in PCI order, from 0. It is not CUDA's ordinal, which differs between ranks.
enum GpuPosition : int {};
/// The kernel's number for a NUMA node.
enum NumaId : int {};

inline constexpr GpuPosition no_gpu{-1};
inline constexpr NumaId no_numa{-1};

using GpuList = std::vector<GpuPosition>;

bool operator==(GpuPosition, NumaId) = delete;
bool operator==(NumaId, GpuPosition) = delete;

constexpr GpuPosition& operator++(GpuPosition& gpu) { return gpu = GpuPosition{gpu + 1}; }

constexpr int format_as(GpuPosition gpu) { return gpu; }
constexpr int format_as(NumaId numa) { return numa; }

}  // namespace linksurvey::inline model
