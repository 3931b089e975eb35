#pragma once

#include <optional>
#include <string>
#include <vector>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::runner {

/// A member is a rank's index among the ranks of its node. This value says that a GPU has no rank.
inline constexpr int no_member = -1;

/// A GPU that some rank can see, and the rank that tests it.
struct GpuAssignment {
  measure::VisibleGpu gpu;
  int member = no_member;
};

struct Assignment {
  std::vector<GpuAssignment> assignments;  ///< In PCI order. Only a shared GPU appears more than once
  /// If a rank is left idle because the one GPU that it can see is taken, this is that GPU's address.
  std::optional<std::string> collision;
};

/// Gives as many GPUs as possible a rank each. `views[member]` lists the GPUs that this member can see. With
/// `share_gpu`, each rank that is left over shares one of the GPUs that it sees. A GPU in MIG mode gets no
/// rank.
Assignment assign_gpus(const std::vector<std::vector<measure::VisibleGpu>>& views, bool share_gpu);

}  // namespace linksurvey::runner
