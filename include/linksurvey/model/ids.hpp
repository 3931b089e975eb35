#pragma once

#include <vector>

namespace linksurvey::inline model {

// The ids are unscoped enums, so that they can index a vector and be printed. An int or another kind of id
// does not convert to them, so mixing them up is a compile error.

/// A GPU's position on its node in PCI order, from 0. This is not CUDA's ordinal, which differs between
/// ranks.
enum GpuPosition : int {};
/// The kernel's number for a NUMA node.
enum NumaId : int {};

inline constexpr GpuPosition no_gpu{-1};
inline constexpr NumaId no_numa{-1};

using GpuList = std::vector<GpuPosition>;

bool operator==(GpuPosition, NumaId) = delete;
bool operator==(NumaId, GpuPosition) = delete;

constexpr GpuPosition& operator++(GpuPosition& gpu) { return gpu = GpuPosition{gpu + 1}; }

/// These let fmt print an id as its number.
constexpr int format_as(GpuPosition gpu) { return gpu; }
constexpr int format_as(NumaId numa) { return numa; }

}  // namespace linksurvey::inline model
