#pragma once

#include <cstddef>

#include "pattern.hpp"

// The processor does the work of the fill and check kernels for memory that no kernel may touch. A large
// buffer is divided among several threads, which inherit the caller's NUMA node.

namespace linksurvey::cuda {

inline constexpr std::size_t page_bytes = 4096;

/// Writes the test data `pattern` to `data`. `bytes` is a whole number of pages.
void fill_on_host(std::byte* data, std::size_t bytes, Pattern pattern);

/// Counts the words that differ from `expected`. Any number of bytes will do.
Mismatches check_on_host(const std::byte* data, std::size_t bytes, Pattern expected);

}  // namespace linksurvey::cuda
