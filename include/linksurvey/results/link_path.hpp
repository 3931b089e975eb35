#pragma once

#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::results {

/// The PCIe links between a GPU and its root port. A reported link is ignored if the GPU copied faster than
/// that link allows, because the report must then be wrong. The path is empty if the host link is not PCIe.
struct LinkPath {
  std::vector<const Hop*> hops;  ///< The links whose state was read under load
  const Hop* slowest = nullptr;
  PcieLink trained;    ///< The state of the slowest link under load
  PcieLink supported;  ///< The best link that every device on the path supports
};

/// Returns the GPU's PCIe path: its hops, the hop that was slowest under load, and the best link that the
/// whole path supports. The result points into `run`.
LinkPath link_path(const RunMetrics& run, GpuPosition gpu);

/// Measurement error can make a rate look higher than it is, by up to this factor.
inline constexpr double measuring_margin = 1.02;

/// Whether the link is fast enough to explain this rate. It is false for an unknown link.
bool could_carry(PcieLink link, double bytes_per_second);

/// Whether both links are known and the first has a lower rate. gen3x16 and gen4x8 have the same rate.
bool carries_less(PcieLink first, PcieLink second);

}  // namespace linksurvey::results
