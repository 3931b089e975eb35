#include "stream_worker.hpp"

namespace linksurvey::host {

StreamWorker::StreamWorker() : thread_([this] { serve(); }) {}

StreamWorker::~StreamWorker() {
  post([this] { leaving_ = true; });
  thread_.join();
}

std::future<void> StreamWorker::post(std::function<void()> task) {
  std::unique_lock lock(mutex_);
  std::future<void> done = tasks_.emplace_back(std::move(task)).get_future();
  lock.unlock();
  posted_.notify_one();
  return done;
}

void StreamWorker::serve() {
  while (!leaving_) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !tasks_.empty(); });
    std::packaged_task<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace linksurvey::host
