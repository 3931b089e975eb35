#include "linksurvey/store/completeness.hpp"

#include <algorithm>

namespace linksurvey::store {

Completeness completeness_of(const NodeResult& result) {
  const auto is_not_ready = [](const GpuRecord& gpu) { return gpu.state != GpuState::ready; };
  return {.finished = result.node.ending == Ending::finished,
          .measurements = result.measurements.size(),
          .has_ended = result.node.ending != Ending::cut_off,
          .gpus_not_ready = std::ranges::count_if(result.gpus, is_not_ready),
          .seconds = result.node.seconds};
}

}  // namespace linksurvey::store
