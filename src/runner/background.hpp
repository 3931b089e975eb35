#pragma once

#include <future>
#include <thread>

#include "liveness.hpp"

// A hung driver or file server can block a call for ever. Such calls run on another thread, so that the main
// thread can go on sending heartbeats.

namespace linksurvey::runner {

/// Runs `work` on a new thread, and returns its future. Unlike the future of std::async, this one can be
/// destroyed while the work is stuck.
template <class Work>
auto in_background(Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

/// Waits up to `seconds` for the result, and returns whether it came. It keeps up the heartbeat meanwhile, if
/// there is one. A stop signal lowers the limit to 2 s.
template <class Result>
bool finishes_within(const std::future<Result>& result, double seconds,
                     HeartbeatMonitor* heartbeat = nullptr) {
  constexpr double seconds_after_stop = 2;
  constexpr std::chrono::milliseconds tick_interval{20};
  for (WaitClock waited; result.wait_for(tick_interval) != std::future_status::ready;) {
    const double limit = stop_requested() ? std::min(seconds, seconds_after_stop) : seconds;
    if (waited.seconds() > limit) return false;
    if (heartbeat != nullptr) heartbeat->tick();
  }
  return true;
}

}  // namespace linksurvey::runner
