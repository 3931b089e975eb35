#pragma once

#include <cstdint>
#include <string_view>

namespace linksurvey::sim {

/// A random number that depends only on the keys it was made from. The standard library's hashes and
/// distributions differ between platforms; this is SplitMix64's mixing function and plain arithmetic.
class Draw {
 public:
  constexpr Draw() = default;

  /// Returns another draw, which depends on this one and on `key`. Nothing changes in this one, so
  /// `draw.with(3).uniform()` is the same number every time.
  constexpr Draw with(std::uint64_t key) const {
    std::uint64_t bits = (bits_ ^ key) + 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27U) * 0x94d049bb133111ebU;
    return Draw(bits ^ bits >> 31U);
  }

  constexpr Draw with(std::string_view key) const {
    Draw draw = with(key.size());
    for (const char letter : key) draw = draw.with(static_cast<unsigned char>(letter));
    return draw;
  }

  constexpr std::uint64_t bits() const { return bits_; }

  /// Returns a number from 0 up to, but not including, 1. It is made of the top 53 bits, which fill a double.
  constexpr double uniform() const { return static_cast<double>(bits_ >> 11U) * 0x1p-53; }

  /// Returns a nearly normal number with mean 0 and standard deviation 1. It is the sum of twelve uniform
  /// draws, whose variance is 1/12 each, minus their total mean of 6.
  constexpr double normal() const {
    double sum = -6;
    for (std::uint64_t term = 0; term < 12; ++term) sum += with(term).uniform();
    return sum;
  }

 private:
  explicit constexpr Draw(std::uint64_t bits) : bits_(bits) {}

  std::uint64_t bits_ = 0;
};

}  // namespace linksurvey::sim
