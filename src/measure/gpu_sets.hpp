#pragma once

#include <vector>

#include "linksurvey/model/result.hpp"
#include "linksurvey/model/test_spec.hpp"

namespace linksurvey::measure {

template <class Predicate>
GpuList gpus_where(const NodeResult& node, Predicate wanted) {
  GpuList positions;
  for (const GpuRecord& gpu : node.gpus) {
    if (wanted(gpu)) positions.push_back(gpu.gpu);
  }
  return positions;
}

GpuList ready_gpus(const NodeResult& node);

/// Returns the sets of GPUs that run this row of the schedule. The GPUs of one set run at the same time, and
/// the sets run one after another.
/// - Alone, GPUs are in one set only if they cannot slow each other. A GPU that is not ready is in a set too,
///   so that the reason is stored.
/// - For pairs, the full profile has every pair of ready GPUs, and the other profiles only adjacent ones.
/// - Together, there is one set of all ready GPUs, or no set if fewer than two are ready.
std::vector<GpuList> gpu_sets_of(const ScheduledTest& row, Placement placement, Profile profile,
                                 const NodeResult& node);

}  // namespace linksurvey::measure
