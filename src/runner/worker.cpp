#include "worker.hpp"

#include <algorithm>
#include <thread>

namespace linksurvey::runner {

Worker::Worker(measure::Machine& machine) : server_(machine) { std::thread(&Worker::serve, this).detach(); }

void Worker::submit(NumberedRequest request) {
  const std::lock_guard lock(mutex_);
  requests_.push_back(std::move(request));
  ++unanswered_;
  changed_.notify_all();
}

std::optional<NumberedReply> Worker::await(double seconds) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return !replies_.empty(); }))
    return std::nullopt;
  NumberedReply reply = std::move(replies_.front());
  replies_.pop_front();
  --unanswered_;
  return reply;
}

void Worker::serve() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return !requests_.empty(); });
    const NumberedRequest next = std::move(requests_.front());
    requests_.pop_front();
    lock.unlock();  // The device may hang, and the main thread must not wait for the lock meanwhile.
    NumberedReply reply{next.number, server_.handle(next.request)};
    lock.lock();
    replies_.push_back(std::move(reply));
    changed_.notify_all();
  }
}

double poll_interval(double idle_seconds) { return std::clamp(idle_seconds / 50, 100e-6, 2e-3); }

}  // namespace linksurvey::runner
