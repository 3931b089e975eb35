#include "liveness.hpp"

#include <algorithm>
#include <fstream>

namespace linksurvey::runner {
namespace {

/// A launcher kills the other ranks one second after a death, so the death must be noticed well before that.
constexpr double poll_interval_seconds = 0.02;
/// If this process is still alive this long after another died, the launcher did not kill the two together.
constexpr double survival_seconds = 0.3;
/// If this process was stopped for this long, it ignores deaths for the same time afterwards. The other ranks
/// may have taken it for frozen and exited, which is no fault of their GPUs.
constexpr double absence_seconds = 3;
/// A longer gap between two polls means that this process was stopped.
constexpr double longest_gap_seconds = 0.25;
/// A part file is looked at only this often within one timeout, because each look loads the file server.
constexpr double part_polls_per_timeout = 8;

}  // namespace

double WaitClock::seconds() {
  const double now = clock_();
  seconds_ += std::min(now - last_poll_, longest_gap_seconds);
  last_poll_ = now;
  return seconds_;
}

HeartbeatMonitor::HeartbeatMonitor(Transport& transport, std::vector<Rank> listeners, double timeout_seconds,
                                   const Clock& clock)
    : transport_(transport),
      listeners_(std::move(listeners)),
      timeout_seconds_(timeout_seconds),
      clock_(clock) {}

void HeartbeatMonitor::tick() {
  const double now = clock_.seconds();
  const bool has_new_stop = stop_requested() != stop_passed_on_;  // A stop signal is passed on at once.
  if (now >= next_beat_ || has_new_stop) {
    stop_passed_on_ = stop_requested();
    for (const Rank listener : listeners_) post(transport_, listener, Heartbeat{stop_passed_on_});
    next_beat_ = now + timeout_seconds_ / heartbeats_per_timeout;
  }
  if (now < next_listen_) return;
  next_listen_ = now + poll_interval_seconds;
  while (const auto beat = receive<Heartbeat>(transport_)) {
    last_heard_[beat->from] = now;
    if (beat->message.stop) request_stop();
  }
}

bool HeartbeatMonitor::is_silent(Rank rank) const {
  const auto heard = last_heard_.find(rank);
  // A rank that was never heard has been silent since this monitor was made, which is time 0 on its clock.
  const double heard_at = heard == last_heard_.end() ? 0 : heard->second;
  // Silence is counted up to `next_listen_`, which is just after `tick` last listened, and not up to now.
  // Later beats may be waiting unread.
  return next_listen_ - heard_at > timeout_seconds_;
}

bool DeathWatch::died_by_itself() {
  const double now = clock_();
  const double gap = now - last_poll_;
  const bool is_time_to_look = gap >= 2 * poll_interval_seconds;
  if (is_time_to_look) {
    const bool was_stopped = gap > absence_seconds;
    if (was_stopped) trusted_from_ = now + absence_seconds;
    last_poll_ = now;
    look_for_death();
  }
  if (!found_dead_at_) return false;
  const bool found_just_after_own_stop = *found_dead_at_ < trusted_from_;
  if (found_just_after_own_stop) return false;
  // A launcher that had killed the other process would have killed this one too by now.
  return now - *found_dead_at_ >= survival_seconds;
}

bool DeathWatch::is_dead() {
  look_for_death();
  return found_dead_at_.has_value();
}

void DeathWatch::look_for_death() {
  if (!found_dead_at_ && has_died(process_)) found_dead_at_ = clock_();
}

PartWatch::PartWatch(std::filesystem::path part, NodeTimeouts timeouts)
    : part_(std::move(part)),
      timeouts_(timeouts),
      next_poll_(timeouts.unchanged_seconds / part_polls_per_timeout) {}

bool PartWatch::is_silent(double waited_seconds) {
  if (waited_seconds < next_poll_) return silent_;
  next_poll_ = waited_seconds + timeouts_.unchanged_seconds / part_polls_per_timeout;
  // The file is opened, because NFS would answer a plain stat from its cache.
  if (std::ifstream file(part_, std::ios::ate); file) {
    std::error_code vanished;
    const State current(file.tellg(), std::filesystem::last_write_time(part_, vanished));
    if (last_seen_ != current) changed_at_ = waited_seconds;
    last_seen_ = current;
  }
  const bool was_ever_seen = last_seen_.has_value();
  const double limit = was_ever_seen ? timeouts_.unchanged_seconds : timeouts_.unseen_seconds;
  silent_ = waited_seconds - changed_at_ >= limit;
  return silent_;
}

void touch_part(const std::filesystem::path& part) {
  std::error_code no_part;
  std::filesystem::last_write_time(part, std::filesystem::file_time_type::clock::now(), no_part);
}

}  // namespace linksurvey::runner
