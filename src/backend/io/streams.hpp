#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "channel.hpp"

namespace linksurvey::io {

/// Threads that keep a device busy. They start before the leader chooses a window, and are told later when it
/// closes. So the load fills the whole window, however late a thread is scheduled.
class Streams {
 public:
  /// What one thread does. It works for as long as `must_go_on` says. It then returns the times at which its
  /// units ended, in monotonic_seconds, as one list for each queue that it kept busy.
  using Work = std::function<std::vector<std::vector<double>>(int thread)>;

  explicit Streams(std::size_t unit_bytes) : unit_bytes_(unit_bytes) {}

  /// Starts `work` on that many threads, and returns once all of them are running.
  void begin(int thread_count, const Work& work);
  /// Whether the window has yet to close. This is always true between `begin` and `finish`.
  bool must_go_on(double now) const { return now < closes_at_; }
  /// Tells the threads when the window closes, waits until they have ended, and returns a timeline for each
  /// of their lists. Throws what one of them threw.
  std::vector<measure::Timeline> finish(Window window);

 private:
  struct Thread {
    double started_at = 0;
    std::future<std::vector<std::vector<double>>> ends;
  };

  std::size_t unit_bytes_;
  std::atomic<double> closes_at_{0};
  std::vector<Thread> threads_;
};

}  // namespace linksurvey::io
