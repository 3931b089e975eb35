#pragma once

#include <cstdio>
#include <future>
#include <string>

namespace linksurvey::runner {

/// Exits without running destructors, because a thread may be stuck in the GPU driver. The kernel frees
/// everything.
[[noreturn]] inline void end_process(int status) {
  std::fflush(nullptr);
  std::_Exit(status);
}

/// Prints `message` and ends the process with `status` after `seconds`, unless it is destroyed before then.
class Watchdog {
 public:
  Watchdog(double seconds, int status, const std::string& message = "")
      : thread_(std::async(std::launch::async, [=, cancelled = cancel_.get_future()] {
          if (cancelled.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready) return;
          std::fputs(message.c_str(), stderr);
          end_process(status);
        })) {}
  ~Watchdog() { cancel_.set_value(); }

 private:
  std::promise<void> cancel_;
  std::future<void> thread_;
};

}  // namespace linksurvey::runner
