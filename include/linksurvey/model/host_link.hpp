#pragma once

#include "linksurvey/model/result.hpp"

namespace linksurvey::inline model {

/// Whether the GPU's copies cross PCIe, and not C2C or NVLink. A host link of unknown kind counts as PCIe.
bool copies_over_pcie(const GpuRecord& gpu);

/// Returns the slowest PCIe link between a GPU and its root port, and at most the link that the GPU itself
/// supports. Each hop counts as it was trained under load or, if that was not read, as the best that both of
/// its ends support. A link is ignored if the GPU copied faster than the link allows, because the link must
/// then be reported wrongly. The result is unknown if no link is left, or if the host link is not PCIe.
PcieLink bottleneck_link(const NodeResult& node, GpuPosition gpu);

}  // namespace linksurvey::inline model
