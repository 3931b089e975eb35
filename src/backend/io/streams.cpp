#include "streams.hpp"

#include <limits>

#include "linksurvey/support/clock.hpp"

namespace linksurvey::io {

void Streams::begin(int thread_count, const Work& work) {
  closes_at_ = std::numeric_limits<double>::infinity();
  threads_ = std::vector<Thread>(thread_count);
  std::vector<std::future<double>> starts;
  for (int index = 0; index < thread_count; ++index) {
    std::promise<double> start;
    starts.push_back(start.get_future());
    threads_[index].ends = std::async(std::launch::async, [work, index, start = std::move(start)]() mutable {
      start.set_value(monotonic_seconds());
      return work(index);
    });
  }
  for (int index = 0; index < thread_count; ++index) threads_[index].started_at = starts[index].get();
}

std::vector<measure::Timeline> Streams::finish(Window window) {
  closes_at_ = window.opens_at + window.seconds;
  std::vector<measure::Timeline> timelines;
  for (Thread& thread : threads_) {
    for (std::vector<double>& ends : thread.ends.get()) {
      // A timeline counts its times from the opening of the window.
      for (double& end : ends) end -= window.opens_at;
      timelines.push_back({.unit_bytes = static_cast<double>(unit_bytes_),
                           .start = thread.started_at - window.opens_at,
                           .ends = std::move(ends)});
    }
  }
  return timelines;
}

}  // namespace linksurvey::io
