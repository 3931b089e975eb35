#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include "messages.hpp"

// How ranks notice that another is lost; no launcher tells them. Within a node they exchange pulses. Between
// nodes they watch part files instead, because MPI answers a message to a dead node by aborting its sender,
// and a healthy node would then seem to have lost a rank.

namespace linksurvey::runner {

/// Counts the seconds for which its owner kept looking. A pause of its own, as in a suspended job, is left
/// out, and so is not held against those whom it waits for.
class WaitClock {
 public:
  WaitClock();

  double seconds();

 private:
  double last_look_;
  double seconds_ = 0;
};

/// Tells ranks of this node that this one is alive, and notices those that have fallen silent.
class HeartbeatMonitor {
 public:
  /// A stop signal is passed on to `listeners` too.
  HeartbeatMonitor(Transport& transport, std::vector<int> listeners, double timeout_seconds);

  /// Call it from every loop that waits.
  void tick();

  bool is_silent(int rank) const;

 private:
  Transport& transport_;
  std::vector<int> listeners_;
  double timeout_seconds_;
  WaitClock clock_;
  double next_beat_ = 0;
  double next_listen_ = 0;
  bool stop_passed_on_ = false;
  std::map<int, double> last_heard_;
};

/// Tells a process that died by itself from one that the launcher killed along with all the others.
class DeathWatch {
 public:
  explicit DeathWatch(ProcessId process);

  /// Cheap enough for any loop.
  bool died_by_itself();

  /// Looks at once, and does not wait to tell why.
  bool is_dead();

 private:
  ProcessId process_;
  double last_look_;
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
  PartWatch(std::filesystem::path part, NodeTimeouts liveness_timeout);

  /// `waited_seconds` counts from the start of the watch.
  bool is_silent(double waited_seconds);

 private:
  using State = std::pair<std::streamoff, std::filesystem::file_time_type>;

  std::filesystem::path part_;
  NodeTimeouts timeouts_;
  std::optional<State> state_;
  double changed_at_ = 0;
  double next_look_;
  bool silent_ = false;
};

/// Changes a part that has nothing more to save, for those who watch it.
void show_life(const std::filesystem::path& part);

}  // namespace linksurvey::runner
