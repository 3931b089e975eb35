#pragma once

#include <cstddef>

#include "pattern.hpp"

// The fill and check kernels' work, done by the CPU for pageable memory. Sizes are whole pages.

namespace linksurvey::cuda {

inline constexpr std::size_t page_bytes = 4096;

void fill_on_host(std::byte* data, std::size_t bytes, Pattern pattern);

/// Leaves the data poisoned.
Mismatches check_on_host(std::byte* data, std::size_t bytes, Pattern expected);

}  // namespace linksurvey::cuda
