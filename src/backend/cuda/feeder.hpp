#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "flow.hpp"
#include "linksurvey/measure/round.hpp"

namespace linksurvey::cuda {

/// Keeps every flow's queue full from shortly before the window until after it, waits for the queues to
/// empty, and adds the timelines and stalls to `outcome`. It calls `while_loaded` once, as soon as the last
/// units are queued. There must be at least one flow.
void feed_flows(std::span<const std::unique_ptr<Flow>> flows, const measure::Round& round, double opens_at,
                const std::function<void()>& while_loaded, measure::Outcome& outcome);

}  // namespace linksurvey::cuda
