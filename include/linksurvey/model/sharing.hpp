#pragma once

#include <string>
#include <vector>

#include "linksurvey/model/result.hpp"

namespace linksurvey::inline model {

/// Two GPUs share a link where together they move under this many times what one does alone.
inline constexpr double shared_link_gain = 1.3;

/// GPUs that were measured to slow each other.
struct SharingGroup {
  GpuList gpus;
  double h2d_bytes_per_second = unknown_quantity;  ///< Median total of its pairs
  double d2h_bytes_per_second = unknown_quantity;
  std::string root_port;  ///< The one above all of them; empty where the topology shows none
  std::vector<Neighbour> neighbours;
};

/// The contention map: from the near copies in pairs, held against the solo ones. In order of first GPU.
std::vector<SharingGroup> sharing_groups(const NodeResult& node);

/// The pairs of `gpus` that every survey with pairs measures. They are neighbours in PCI order: all that the
/// topology puts on one uplink, and one pair for each other GPU.
std::vector<GpuList> neighbour_pairs(const GpuList& gpus, const NodeResult& node);

/// Two GPUs that may share a link, by their rates alone and with the whole node busy, and of which no pair so
/// far tells. Empty where there are none.
GpuList undecided_pair(const NodeResult& node);

}  // namespace linksurvey::inline model
