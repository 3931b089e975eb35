#pragma once

#include <cstddef>

#include "pattern.hpp"

// The fill and check kernels' work, done by the CPU for pageable memory. Sizes are whole pages. Large buffers
// are shared out among several threads, which inherit the caller's NUMA node.

namespace linksurvey::cuda {

inline constexpr std::size_t page_bytes = 4096;

void fill_on_host(std::byte* data, std::size_t bytes, Pattern pattern);

void poison_on_host(std::byte* data, std::size_t bytes);

/// Leaves the data poisoned.
Mismatches check_on_host(std::byte* data, std::size_t bytes, Pattern expected);

}  // namespace linksurvey::cuda
