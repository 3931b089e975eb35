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
/// the sets run one after another. A GPU that cannot be tested is still in a set for each solo test, so that
/// the reason is stored.
std::vector<GpuList> gpu_sets_of(const ScheduledTest& row, Placement placement, Profile profile,
                                 const NodeResult& node);

}  // namespace linksurvey::measure
