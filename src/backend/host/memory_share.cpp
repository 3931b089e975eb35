#include "memory_share.hpp"

#include <fmt/format.h>

#include <utility>

#include "linksurvey/measure/device.hpp"

namespace linksurvey::host {
namespace {

/// Mixes the bits of a value. Both steps can be undone, so different inputs give different results.
std::uint64_t scrambled(std::uint64_t value) {
  value *= pattern_step;
  return value ^ (value >> 29U);
}

/// Returns the sum, modulo 2^64, of a pattern of `words` words that begins with `first`. It uses 0 + 1 + ...
/// + (n - 1) = n / 2 * (n - 1), so `words` must be even.
std::uint64_t pattern_sum(std::uint64_t first, std::uint64_t words) {
  return words * first + words / 2 * (words - 1) * pattern_step;
}

/// Whether the words hold the pattern that begins with `first`. It checks only the last word and one word in
/// about 16 KiB. The odd stride varies the place in the cache line and page.
bool sample_matches(std::span<const std::uint64_t> words, std::uint64_t first) {
  constexpr std::size_t stride = 2048 + 9;  // In words, of which 2,048 make 16 KiB
  std::uint64_t differences = words.back() ^ (first + (words.size() - 1) * pattern_step);
  for (std::size_t index = 0; index < words.size(); index += stride) {
    differences |= words[index] ^ (first + index * pattern_step);
  }
  return differences == 0;
}

}  // namespace

MemoryShare::MemoryShare(std::span<std::uint64_t> words, std::size_t unit_bytes, const Kernels& kernels)
    : kernels_(kernels) {
  const std::size_t unit_words = unit_bytes / sizeof(std::uint64_t);
  for (std::size_t begin = 0; begin < words.size(); begin += unit_words) {
    units_.push_back({words.subspan(begin, unit_words)});
  }
}

void MemoryShare::fill() {
  for (std::size_t unit = 0; unit < units_.size(); ++unit) step(Variant::write_nt, /*serial=*/0);
  verify();
}

void MemoryShare::step(Variant variant, std::uint32_t serial) {
  Unit& unit = units_[steps_++ % units_.size()];
  if (variant == Variant::read) {
    if (kernels_.read(unit.words) != pattern_sum(unit.first, unit.words.size())) ++wrong_reads_;
    return;
  }
  // The pattern depends on the address, the round and the step, so that a lost or misplaced write is noticed.
  const auto address = reinterpret_cast<std::uintptr_t>(unit.words.data());
  unit.first = scrambled(scrambled(address) + (std::uint64_t{serial} << 32U) + steps_);
  unit.unverified = true;
  const auto write = variant == Variant::write_nt ? kernels_.write_nt : kernels_.write;
  write(unit.words, unit.first);
}

void MemoryShare::verify() {
  std::uint64_t wrong = std::exchange(wrong_reads_, 0);
  for (Unit& unit : units_) {
    if (unit.unverified && !sample_matches(unit.words, unit.first)) ++wrong;
    unit.unverified = false;
  }
  if (wrong > 0) {
    throw measure::StepError(
        Cause::data_corrupt,
        fmt::format("host memory did not give back what was written to it, in {} block{}", wrong,
                    wrong == 1 ? "" : "s"));
  }
}

}  // namespace linksurvey::host
