#pragma once

#include <cstddef>
#include <future>

namespace linksurvey::check {

/// Their examined runs then fit a few megabytes.
inline constexpr std::size_t nodes_in_a_batch = 256;

/// Calls `work(index)` for each index under `count`. For a fleet of many nodes, half of them run on another
/// thread.
template <class Work>
void for_each_in_halves(std::size_t count, std::size_t nodes, const Work& work) {
  constexpr std::size_t nodes_worth_a_thread = 64;
  const auto every_other = [&](std::size_t first) {
    for (std::size_t index = first; index < count; index += 2) work(index);
  };
  auto odd =
      std::async(nodes < nodes_worth_a_thread ? std::launch::deferred : std::launch::async, every_other, 1);
  every_other(0);
  odd.get();
}

}  // namespace linksurvey::check
