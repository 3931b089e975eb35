#pragma once

#include <vector>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::runner {

inline constexpr int no_member = -1;

/// A GPU that some rank can see, and the rank that tests it.
struct GpuAssignment {
  measure::VisibleGpu gpu;
  int member = no_member;
};

struct Assignment {
  std::vector<GpuAssignment> assignments;  ///< In PCI order. A GPU has several only where it is shared
  bool collision = false;  ///< A rank is left idle because the one GPU that it can see is taken
};

/// Assigns as many GPUs as the ranks' views allow, each once. With `share_gpu`, surplus ranks get one too.
Assignment assign_gpus(const std::vector<std::vector<measure::VisibleGpu>>& views, bool share_gpu);

}  // namespace linksurvey::runner
