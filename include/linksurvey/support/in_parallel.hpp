#pragma once

#include <cstddef>
#include <future>

namespace linksurvey::inline support {

/// Calls `work(index)` for each index from 0 to `count - 1`. If `count` is large, a second thread takes the
/// odd indexes.
template <class Work>
void in_parallel(std::size_t count, const Work& work) {
  constexpr std::size_t count_worth_a_thread = 64;
  const auto every_other = [&](std::size_t first) {
    for (std::size_t index = first; index < count; index += 2) work(index);
  };
  // With a small count, the odd indexes are deferred: this thread does them itself, in `odd.get()`.
  auto odd =
      std::async(count < count_worth_a_thread ? std::launch::deferred : std::launch::async, every_other, 1);
  every_other(0);
  odd.get();
}

}  // namespace linksurvey::inline support
