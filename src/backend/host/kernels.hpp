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

/// The three memory kernels for one instruction set.
struct Kernels {
  std::string_view name;
  /// The sum of the words, modulo 2^64.
  std::uint64_t (*read)(std::span<const std::uint64_t> words);
  void (*write)(std::span<std::uint64_t> words, std::uint64_t first);
  void (*write_nt)(std::span<std::uint64_t> words, std::uint64_t first);
};

/// Those that this processor can run, the widest first. The last is the portable one.
std::vector<Kernels> supported_kernels();

}  // namespace linksurvey::host
