#include "liveness.hpp"

#include <algorithm>

#include "linksurvey/model/units.hpp"

namespace linksurvey {
namespace {

constexpr double look_interval_seconds = 0.02;
/// Launchers kill the survivors one second after a death. Whoever outlives a rank by this long was not
/// killed along with it.
constexpr double survival_seconds = 0.3;

}  // namespace

Heartbeat::Heartbeat(Postbox& postbox, std::vector<int> listeners, std::vector<Member> own_node,
                     double patience_seconds)
    : postbox_(postbox),
      listeners_(std::move(listeners)),
      own_node_(std::move(own_node)),
      patience_seconds_(patience_seconds),
      began_(monotonic_seconds()) {}

void Heartbeat::tick() {
  const double now = monotonic_seconds();
  if (now >= next_beat_ || stop_requested() != stop_passed_on_) {
    stop_passed_on_ = stop_requested();
    for (const int listener : listeners_) post(postbox_, listener, Pulse{stop_passed_on_});
    next_beat_ = now + patience_seconds_ / 5;
  }
  if (now < next_listen_) return;
  next_listen_ = now + look_interval_seconds;
  while (const auto pulse = receive<Pulse>(postbox_)) {
    last_heard_[pulse->from] = now;
    if (pulse->message.stop &&
        (pulse->from == 0 || std::ranges::count(own_node_, pulse->from, &Member::rank) > 0))
      request_stop();
  }
}

bool Heartbeat::is_silent(int rank) const {
  const auto heard = last_heard_.find(rank);
  // Measured to the last listening, so that a pause of this rank's own is not held against the other.
  return next_listen_ - (heard == last_heard_.end() ? began_ : heard->second) > patience_seconds_;
}

bool DeathWatch::died_by_itself() {
  const double now = monotonic_seconds();
  if (!found_dead_at_ && now >= next_look_) {
    next_look_ = now + 2 * look_interval_seconds;
    if (has_died(process_)) found_dead_at_ = now;
  }
  return found_dead_at_ && now - *found_dead_at_ >= survival_seconds && !stop_requested();
}

}  // namespace linksurvey
