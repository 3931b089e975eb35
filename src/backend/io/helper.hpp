#pragma once

#include <sys/types.h>

#include <memory>

#include "channel.hpp"
#include "linksurvey/measure/contenders.hpp"

namespace linksurvey::io {

/// The leader's side of one helper process. After its first problem, it only repeats that problem.
class Helper {
 public:
  /// Makes a Helper without a process, for a load that could not be started. Its report is `problem`.
  explicit Helper(std::string problem) : report_{std::move(problem)} {}
  /// Starts a helper process and sends it the assignment, whose answer `await_report` gets. The process
  /// inherits the calling thread's processors and memory policy. Throws std::system_error if it cannot be
  /// started.
  explicit Helper(const Assignment& assignment);

  /// Tells the helper to begin its load, and returns at once. `await_report` gets the answer. After a
  /// problem, this does nothing.
  void begin_load();
  /// Tells the helper to end its load once `window` has closed, and returns at once. `await_report` gets the
  /// timelines. After a problem, this does nothing.
  void end_load_after(Window window);
  /// Whether a load has begun and has no window yet.
  bool is_loading() const { return is_loading_; }

  /// Waits for the answer to the last message, and returns it. Later calls return the same answer at once. A
  /// helper that stays silent for too long is killed, and the report then names that as its problem.
  const Report& await_report(const measure::LoadWaiter& waiter);

  /// Tells the helper to stop its load and end, and does not wait for that. Destroying this object does the
  /// same.
  void dismiss();
  /// Gives a dismissed helper a limited time to stop its descendants and exit. It then kills whatever is left
  /// of the helper's process group.
  void await_end(const measure::LoadWaiter& waiter);

 private:
  /// Sends the order, and notes that an answer is now due. It does nothing if the helper has had a problem.
  void send(const Order& order);
  /// Closes the channel, kills the helper's process group, and waits up to a second for the helper to go.
  /// Returns its status from waitpid, or nothing if it is stuck in the kernel or cannot be collected.
  std::optional<int> kill_and_collect(const measure::LoadWaiter& waiter);
  std::optional<Report> poll_report(const measure::LoadWaiter& waiter);

  pid_t process_ = 0;
  std::unique_ptr<Channel> channel_;  ///< Null once the process has gone
  Report report_;
  bool is_loading_ = false;
  bool owes_report_ = false;
  double asked_at_ = 0;  ///< The time from which the helper's silence is counted
};

}  // namespace linksurvey::io
