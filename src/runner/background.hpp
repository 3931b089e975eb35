#pragma once

#include <future>
#include <thread>

#include "liveness.hpp"

// For calls that a hung driver or file server can block for ever. The main thread has heartbeats to send.

namespace linksurvey::runner {

/// Unlike that of std::async, this future may be dropped while the work is stuck.
template <class Work>
auto in_background(Work work) {
  std::packaged_task<decltype(work())()> task(std::move(work));
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  return result;
}

/// Keeps up the heartbeat, if there is one, while it waits. A stop signal shortens the wait.
template <class Result>
bool finishes_within(const std::future<Result>& result, double seconds,
                     HeartbeatMonitor* heartbeat = nullptr) {
  constexpr double seconds_after_stop = 2;
  constexpr std::chrono::milliseconds tick_interval{20};
  for (WaitClock waited; result.wait_for(tick_interval) != std::future_status::ready;) {
    if (waited.seconds() > (stop_requested() ? std::min(seconds, seconds_after_stop) : seconds)) return false;
    if (heartbeat != nullptr) heartbeat->tick();
  }
  return true;
}

}  // namespace linksurvey::runner
