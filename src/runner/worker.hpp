#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "messages.hpp"

namespace linksurvey::runner {

/// Runs a DeviceServer on a thread of its own, so that a device call that never returns cannot keep the main
/// thread from its deadlines. It lasts until the process ends, since that thread may never be joinable.
class Worker {
 public:
  explicit Worker(measure::Machine& machine);

  /// Queues the request for the worker's thread, and returns at once.
  void submit(NumberedRequest request);

  /// The next finished reply, if there is one within that time.
  std::optional<NumberedReply> await(double seconds);

  /// Whether every request has been answered, and its reply taken.
  bool is_idle() const { return unanswered_ == 0; }

 private:
  /// Runs on the worker's thread. It carries out the requests in order, and queues a reply for each.
  [[noreturn]] void serve();

  DeviceServer server_;
  int unanswered_ = 0;  ///< Only the thread that submits and awaits uses this
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<NumberedRequest> requests_;
  std::deque<NumberedReply> replies_;
};

/// Returns how many seconds to sleep between two polls: a fiftieth of the time for which nothing has
/// happened, but from 0.1 ms to 2 ms. For example, it is 1 ms after 50 ms. So busy ranks answer quickly, and
/// idle ranks take almost no processor time from the one that measures.
double poll_interval(double idle_seconds);

}  // namespace linksurvey::runner
