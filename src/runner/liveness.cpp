#include "liveness.hpp"

#include <algorithm>
#include <fstream>

#include "linksurvey/support/units.hpp"

namespace linksurvey::runner {
namespace {

constexpr double look_interval_seconds = 0.02;
/// Launchers kill the survivors one second after a death. Whoever outlives a rank by this long was not
/// killed along with it.
constexpr double survival_seconds = 0.3;
/// A rank that was away this long is no witness for as long again: it may have been frozen, and woken by a
/// launcher because the others gave it up and left.
constexpr double absence_seconds = 3;
/// A longer gap between two looks is a pause.
constexpr double longest_gap_seconds = 0.25;
/// Few, because every look is a request to the file server.
constexpr double part_looks_per_timeout = 8;

}  // namespace

WaitClock::WaitClock() : last_look_(monotonic_seconds()) {}

double WaitClock::seconds() {
  const double now = monotonic_seconds();
  seconds_ += std::min(now - last_look_, longest_gap_seconds);
  last_look_ = now;
  return seconds_;
}

HeartbeatMonitor::HeartbeatMonitor(Transport& transport, std::vector<int> listeners, double timeout_seconds)
    : transport_(transport), listeners_(std::move(listeners)), timeout_seconds_(timeout_seconds) {}

void HeartbeatMonitor::tick() {
  const double now = clock_.seconds();
  if (now >= next_beat_ || stop_requested() != stop_passed_on_) {
    stop_passed_on_ = stop_requested();
    for (const int listener : listeners_) post(transport_, listener, Heartbeat{stop_passed_on_});
    next_beat_ = now + timeout_seconds_ / 5;
  }
  if (now < next_listen_) return;
  next_listen_ = now + look_interval_seconds;
  while (const auto beat = receive<Heartbeat>(transport_)) {
    last_heard_[beat->from] = now;
    if (beat->message.stop) request_stop();
  }
}

bool HeartbeatMonitor::is_silent(int rank) const {
  const auto heard = last_heard_.find(rank);
  return next_listen_ - (heard == last_heard_.end() ? 0 : heard->second) > timeout_seconds_;
}

DeathWatch::DeathWatch(ProcessId process) : process_(std::move(process)), last_look_(monotonic_seconds()) {}

bool DeathWatch::died_by_itself() {
  const double now = monotonic_seconds();
  if (now - last_look_ >= 2 * look_interval_seconds) {
    if (now - last_look_ > absence_seconds) trusted_from_ = now + absence_seconds;
    last_look_ = now;
    is_dead();
  }
  return found_dead_at_ && *found_dead_at_ >= trusted_from_ && now - *found_dead_at_ >= survival_seconds;
}

bool DeathWatch::is_dead() {
  if (!found_dead_at_ && has_died(process_)) found_dead_at_ = monotonic_seconds();
  return found_dead_at_.has_value();
}

PartWatch::PartWatch(std::filesystem::path part, NodeTimeouts liveness_timeout)
    : part_(std::move(part)),
      timeouts_(liveness_timeout),
      next_look_(liveness_timeout.unchanged_seconds / part_looks_per_timeout) {}

bool PartWatch::is_silent(double waited_seconds) {
  if (waited_seconds < next_look_) return silent_;
  next_look_ = waited_seconds + timeouts_.unchanged_seconds / part_looks_per_timeout;
  // Opened, since NFS answers a mere stat from its cache.
  if (std::ifstream file(part_, std::ios::ate); file) {
    std::error_code vanished;
    const State state(file.tellg(), std::filesystem::last_write_time(part_, vanished));
    if (state_ != state) changed_at_ = waited_seconds;
    state_ = state;
  }
  silent_ = waited_seconds - changed_at_ >= (state_ ? timeouts_.unchanged_seconds : timeouts_.unseen_seconds);
  return silent_;
}

void show_life(const std::filesystem::path& part) {
  std::error_code no_part;
  std::filesystem::last_write_time(part, std::filesystem::file_time_type::clock::now(), no_part);
}

}  // namespace linksurvey::runner
