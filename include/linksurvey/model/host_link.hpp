#pragma once

#include "linksurvey/model/result.hpp"

namespace linksurvey::inline model {

/// The slowest hop of a GPU's path as it trained under load, or before any load as its ends allow. A hop
/// that a measured rate exceeds is set aside. Unknown where the host link is not PCIe.
PcieLink bottleneck_link(const NodeResult& node, GpuPosition gpu);

}  // namespace linksurvey::inline model
