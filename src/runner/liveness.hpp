#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "linksurvey/support/clock.hpp"
#include "messages.hpp"

// How ranks notice that another is lost; no launcher tells them. Within a node they exchange heartbeats.
// Between nodes they watch part files instead, because MPI answers a message to a dead node by aborting its
// sender, and a healthy node would then seem to have lost a rank.

namespace linksurvey::runner {

/// Several, so that a late one or two time nobody out.
inline constexpr double heartbeats_per_timeout = 5;

/// However short the steps' deadline, a busy node gets this long to show that it is alive.
inline constexpr double least_liveness_seconds = 5;

/// Monotonic seconds. Tests pass their own.
using Clock = std::function<double()>;

/// Time spent waiting, less the waiter's own pauses, so that suspending a job times nobody out.
class WaitClock {
 public:
  explicit WaitClock(Clock clock = monotonic_seconds) : clock_(std::move(clock)) {}

  double seconds();

 private:
  Clock clock_;
  double last_poll_ = clock_();
  double seconds_ = 0;
};

/// Tells ranks of this node that this one is alive, and notices those that have fallen silent.
class HeartbeatMonitor {
 public:
  /// A stop signal is passed on to `listeners` too.
  HeartbeatMonitor(Transport& transport, std::vector<Rank> listeners, double timeout_seconds,
                   const Clock& clock = monotonic_seconds);

  /// Call it from every loop that waits.
  void tick();

  bool is_silent(Rank rank) const;

 private:
  Transport& transport_;
  std::vector<Rank> listeners_;
  double timeout_seconds_;
  WaitClock clock_;
  double next_beat_ = 0;
  double next_listen_ = 0;
  bool stop_passed_on_ = false;
  std::map<Rank, double> last_heard_;
};

/// Tells a process that died by itself from one that the launcher killed along with all the others.
class DeathWatch {
 public:
  DeathWatch(ProcessId process, Clock clock) : process_(std::move(process)), clock_(std::move(clock)) {}

  /// Cheap enough for any loop.
  bool died_by_itself();

  /// Polls now, and says nothing of the cause.
  bool is_dead();

 private:
  ProcessId process_;
  Clock clock_;
  double last_poll_ = clock_();
  double trusted_from_ = 0;
  std::optional<double> found_dead_at_;
};

/// How long another node may give no sign of life.
struct NodeTimeouts {
  double unchanged_seconds = 0;
  double unseen_seconds = 0;  ///< Where its part cannot be seen at all, as without a shared file system
};

/// Follows another node by its part file, which changes after every round.
class PartWatch {
 public:
  PartWatch(std::filesystem::path part, NodeTimeouts timeouts);

  /// `waited_seconds` counts from the start of the watch.
  bool is_silent(double waited_seconds);

 private:
  using State = std::pair<std::streamoff, std::filesystem::file_time_type>;

  std::filesystem::path part_;
  NodeTimeouts timeouts_;
  std::optional<State> state_;
  double changed_at_ = 0;
  double next_poll_;
  bool silent_ = false;
};

/// Shows a PartWatch that the node is alive when it has nothing more to save.
void touch_part(const std::filesystem::path& part);

}  // namespace linksurvey::runner
