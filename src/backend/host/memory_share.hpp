#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels.hpp"
#include "linksurvey/model/enums.hpp"

namespace linksurvey::host {

/// One thread's share of the memory, cut into equal blocks called units. The thread reads or writes one unit
/// at a time, and starts again after the last. This class knows what each unit should hold.
class MemoryShare {
 public:
  /// Cuts `words` into units, and writes nothing yet. Its size must be a multiple of `unit_bytes`.
  MemoryShare(std::span<std::uint64_t> words, std::size_t unit_bytes, const Kernels& kernels);

  /// Writes a pattern to every unit, and then calls `verify`. Call this once before the first read.
  void fill();

  /// Reads or writes the next unit. A read whose sum is wrong is only counted, for `verify` to report. A
  /// write uses a new pattern, which depends on the round's `serial`.
  void step(Variant variant, std::uint32_t serial);

  /// Throws StepError(data_corrupt) if, since the last call, a read gave a wrong sum or a write did not
  /// arrive. It checks the writes now, by reading a few words of each unit that was written.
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
