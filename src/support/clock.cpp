#include "linksurvey/support/clock.hpp"

#include <chrono>
#include <thread>

namespace linksurvey::inline support {

using Seconds = std::chrono::duration<double>;

double monotonic_seconds() { return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

double unix_seconds() { return Seconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

void sleep_seconds(double seconds) {
  if (seconds > 0) std::this_thread::sleep_for(Seconds(seconds));
}

}  // namespace linksurvey::inline support
