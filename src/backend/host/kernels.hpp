#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace linksurvey::host {

/// Kernels take whole multiples of this many bytes, aligned to it.
inline constexpr std::size_t kernel_grain_bytes = 256;

/// The pattern is first, first + step, first + 2 step and so on, modulo 2^64. An odd step repeats no word.
inline constexpr std::uint64_t pattern_step = 0x9e3779b97f4a7c15;

/// The three loops of the `host-memory` test, compiled for one instruction set. They run on a processor, and
/// not on a GPU.
struct Kernels {
  std::string_view name;
  /// Returns the sum of the words, modulo 2^64.
  std::uint64_t (*read)(std::span<const std::uint64_t> words);
  /// Fills the words with the pattern that begins with `first`.
  void (*write)(std::span<std::uint64_t> words, std::uint64_t first);
  /// Does the same with non-temporal stores, which bypass the cache. The portable one uses ordinary stores.
  void (*write_nt)(std::span<std::uint64_t> words, std::uint64_t first);
};

/// Returns the kernels that this processor can run, those with the widest vectors first and the portable ones
/// last.
std::vector<Kernels> supported_kernels();

}  // namespace linksurvey::host
