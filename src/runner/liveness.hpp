#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "linksurvey/support/clock.hpp"
#include "messages.hpp"

// No launcher tells a rank that another one is lost, so the ranks find that out themselves. Within a node
// they exchange heartbeats. Between nodes they watch each other's part files instead. MPI aborts a rank that
// sends to a dead node, so heartbeats between nodes would make healthy nodes lose ranks.

namespace linksurvey::runner {

/// A rank sends this many heartbeats within one timeout, so that one or two may be late.
inline constexpr double heartbeats_per_timeout = 5;

/// A rank gets at least this long to show that it is alive, even if --timeout is shorter.
inline constexpr double least_liveness_seconds = 5;

/// Monotonic seconds. Tests pass their own.
using Clock = std::function<double()>;

/// Counts the time that this process has waited. It leaves out times when the process itself was stopped, so
/// that suspending a job causes no timeouts.
class WaitClock {
 public:
  explicit WaitClock(Clock clock = monotonic_seconds) : clock_(std::move(clock)) {}

  /// Returns the time waited since construction. Call it often: a gap between two calls counts as at most
  /// 0.25 s, because a longer one is taken to mean that the process was stopped.
  double seconds();

 private:
  Clock clock_;
  double last_poll_ = clock_();
  double seconds_ = 0;
};

/// Tells ranks of this node that this one is alive, and notices those that have fallen silent.
class HeartbeatMonitor {
 public:
  /// `listeners` are the ranks that get this rank's heartbeats. A heartbeat also passes a stop signal on.
  HeartbeatMonitor(Transport& transport, std::vector<Rank> listeners, double timeout_seconds,
                   const Clock& clock = monotonic_seconds);

  /// Sends heartbeats if they are due, and reads those that have come. If one carries a stop signal, it calls
  /// `request_stop`. Call it from every loop that waits.
  void tick();

  /// Whether no heartbeat has come from that rank for longer than the timeout.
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

  /// Whether the watched process was found dead at least 0.3 s ago, so that the launcher did not kill it
  /// together with the caller. Call this often. It looks at the process only every 40 ms.
  ///
  /// A gap of over 3 s between two calls means that the caller was stopped. A death that is found in the next
  /// 3 s does not count, because the watched rank may have taken the caller for frozen and exited.
  bool died_by_itself();

  /// Looks at the process now, and returns whether it is dead for any reason, even if the launcher killed it.
  bool is_dead();

 private:
  void look_for_death();

  ProcessId process_;
  Clock clock_;
  double last_poll_ = clock_();
  double trusted_from_ = 0;  ///< A death that is found before this time is ignored.
  std::optional<double> found_dead_at_;
};

/// How long another node may give no sign of life.
struct NodeTimeouts {
  double unchanged_seconds = 0;  ///< How long its part file may stay unchanged
  double unseen_seconds = 0;     ///< Applies if its part file cannot be seen, as without a shared file system
};

/// Follows another node by its part file, which changes after every round.
class PartWatch {
 public:
  PartWatch(std::filesystem::path part, NodeTimeouts timeouts);

  /// Whether the part file has not changed, or not appeared, for too long. `waited_seconds` counts from the
  /// start of the watch. It looks at the file only now and then, and repeats its last answer in between.
  bool is_silent(double waited_seconds);

 private:
  using State = std::pair<std::streamoff, std::filesystem::file_time_type>;  ///< The file's size and time

  std::filesystem::path part_;
  NodeTimeouts timeouts_;
  std::optional<State> last_seen_;
  double changed_at_ = 0;
  double next_poll_;
  bool silent_ = false;
};

/// Sets the part file's time to now, so that a PartWatch sees that the node is alive although it has nothing
/// more to save. Errors are ignored.
void touch_part(const std::filesystem::path& part);

}  // namespace linksurvey::runner
