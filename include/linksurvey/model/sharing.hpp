#pragma once

#include <string>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::inline model {

/// Two GPUs share a link if their total rate is less than this multiple of the faster GPU's rate alone. For
/// example, GPUs that copy 50 GB/s alone share a link if the pair copies less than 65 GB/s.
inline constexpr double shared_link_gain = 1.3;

/// GPUs that were measured to slow each other.
struct SharingGroup {
  GpuList gpus;
  double h2d_bytes_per_second = unknown_quantity;  ///< Median over the totals of its pairs
  double d2h_bytes_per_second = unknown_quantity;
  std::string root_port;  ///< The root port of all these GPUs; empty if they have none in common
  std::vector<Neighbour> neighbours;
};

/// Finds the GPUs that share a link, by comparing their near copies in pairs with their copies alone. The
/// groups are sorted by their first GPU.
std::vector<SharingGroup> sharing_groups(const NodeResult& node);

/// Returns the pairs of `gpus` that are always measured when a survey measures pairs. Each pair is adjacent
/// in PCI order. The list has every adjacent pair that shares an uplink, and enough others that each GPU is
/// in a pair. For five GPUs with an uplink each, it is (0, 1), (2, 3) and (3, 4).
std::vector<GpuList> adjacent_pairs(const GpuList& gpus, const NodeResult& node);

/// Returns two GPUs that may share a link, and so should be measured as a pair. With the whole node busy, the
/// two were as slow as if they shared a link, and the pairs measured so far do not explain that. Returns an
/// empty list if there are no such GPUs.
GpuList next_pair_to_measure(const NodeResult& node);

}  // namespace linksurvey::inline model
