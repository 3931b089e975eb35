#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace linksurvey::host {

/// A thread that does its tasks in order and sleeps between them. A hundred of these can be woken in the 3 ms
/// before a window opens, but a hundred new threads cannot be started in that time.
class StreamWorker {
 public:
  StreamWorker();
  /// Waits until all posted tasks are done, and ends the thread.
  ~StreamWorker();

  /// Queues a task and returns at once. The future is ready when the task has run, and holds whatever it
  /// threw.
  std::future<void> post(std::function<void()> task);

 private:
  /// Runs on the thread, and does the queued tasks until the destructor's task sets `leaving_`.
  void serve();

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::packaged_task<void()>> tasks_;
  bool leaving_ = false;
  std::thread thread_;
};

}  // namespace linksurvey::host
