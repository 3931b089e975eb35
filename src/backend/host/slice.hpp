#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels.hpp"
#include "linksurvey/model/enums.hpp"

namespace linksurvey::host {

/// One thread's share of the memory, cut into equal blocks called units. The thread reads or writes one unit
/// at a time, and starts again after the last. This class knows what each unit should hold.
class Slice {
 public:
  /// `words` is a whole number of units.
  Slice(std::span<std::uint64_t> words, std::size_t unit_bytes, const Kernels& kernels);

  /// Gives every unit a pattern. Needed once, before the first read.
  void fill();

  /// Reads or writes the next unit. Every write has a pattern that the unit has not held before.
  void step(Variant variant, std::uint32_t serial);

  /// Checks the sum of every unit read since the last call, and a sample of every unit written.
  /// Throws StepError: `data_corrupt`.
  void verify();

 private:
  struct Unit {
    std::span<std::uint64_t> words;
    std::uint64_t first = 0;  ///< The first word of the pattern that it should hold
    bool unverified = false;  ///< It was written since the last `verify`
  };

  Kernels kernels_;
  std::vector<Unit> units_;
  std::uint64_t steps_ = 0;
  std::uint64_t wrong_reads_ = 0;
};

}  // namespace linksurvey::host
