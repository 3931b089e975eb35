#pragma once

#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::results {

/// A GPU's way to its root port, less the figures that a measured rate proves wrong. Empty where the host
/// link is not PCIe.
struct LinkPath {
  std::vector<const Hop*> hops;  ///< Those that were read under load
  const Hop* slowest = nullptr;
  PcieLink trained;    ///< Of the slowest hop
  PcieLink supported;  ///< The best that all ends allow
};

LinkPath link_path(const RunMetrics& run, GpuPosition gpu);

/// A rate may seem this much higher than it is, by the error of its measurement.
inline constexpr double measuring_margin = 1.02;

/// False for an unknown link too.
bool could_carry(PcieLink link, double bytes_per_second);

/// Both links are known, and the first carries less.
bool carries_less(PcieLink first, PcieLink second);

}  // namespace linksurvey::results
