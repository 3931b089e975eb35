#pragma once

#include <map>
#include <optional>
#include <vector>

#include "messages.hpp"

namespace linksurvey {

/// Tells other ranks that this one is alive, and notices those that have fallen silent. No launcher does.
class Heartbeat {
 public:
  /// A stop signal is passed on to `listeners` too. It is obeyed from rank 0 and from this node's ranks,
  /// so that one node being shut down does not stop the others.
  Heartbeat(Postbox& postbox, std::vector<int> listeners, std::vector<Member> own_node,
            double patience_seconds);

  /// Call it from every loop that waits.
  void tick();

  bool is_silent(int rank) const;

 private:
  Postbox& postbox_;
  std::vector<int> listeners_;
  std::vector<Member> own_node_;
  double patience_seconds_;
  double began_;
  double next_beat_ = 0;
  double next_listen_ = 0;
  bool stop_passed_on_ = false;
  std::map<int, double> last_heard_;
};

/// Tells a process that died by itself from one that the launcher killed along with all the others.
class DeathWatch {
 public:
  explicit DeathWatch(ProcessId process) : process_(std::move(process)) {}

  bool died_by_itself();

 private:
  ProcessId process_;
  double next_look_ = 0;
  std::optional<double> found_dead_at_;
};

}  // namespace linksurvey
