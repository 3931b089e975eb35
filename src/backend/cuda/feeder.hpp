#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "flow.hpp"
#include "linksurvey/measure/round.hpp"

namespace linksurvey::cuda {

/// Keeps every flow's queue full from the round's lead until after its window, and returns when they have
/// drained. `while_loaded` is called once, when the last units have been queued and are still running.
std::vector<measure::Timeline> feed_flows(std::span<const std::unique_ptr<Flow>> flows,
                                          const measure::Round& round, double opens_at,
                                          const std::function<void()>& while_loaded);

}  // namespace linksurvey::cuda
