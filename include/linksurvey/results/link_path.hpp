#pragma once

#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::results {

/// The share of its link's rate that a solo near copy reaches on any healthy machine.
inline constexpr double physical_floor_share = 0.65;

/// A GPU's way to its root port, less the figures that a measured rate proves wrong. Empty where the host
/// link is not PCIe.
struct LinkPath {
  std::vector<const Hop*> hops;  ///< Those that were read under load
  const Hop* slowest = nullptr;
  PcieLink trained;    ///< Of the slowest hop
  PcieLink supported;  ///< The best that all ends allow
};

LinkPath link_path(const RunMetrics& run, GpuPosition gpu);

/// Both links are known, and the first carries less.
bool carries_less(PcieLink first, PcieLink second);

}  // namespace linksurvey::results
