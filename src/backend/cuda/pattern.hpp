#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace linksurvey::cuda {

/// The pipeline kernel's arithmetic: x becomes multiplier * x + addend, modulo 2^32. Any number of such steps
/// can be combined into one, so checking the kernel's result takes only one step.
struct Affine {
  std::uint32_t multiplier = 1;
  std::uint32_t addend = 0;

  __host__ __device__ std::uint32_t operator()(std::uint32_t value) const {
    return multiplier * value + addend;
  }

  /// Returns the one step that equals this one followed by `steps` repeats of `step`.
  Affine then(Affine step, std::uint32_t steps) const {
    Affine total = *this;
    for (; steps > 0; --steps) total = {step.multiplier * total.multiplier, step(total.addend)};
    return total;
  }

  /// Returns the one step that equals `steps` repeats of this one.
  Affine repeated(std::uint32_t steps) const { return Affine().then(*this, steps); }
};

/// The step that the pipeline and heat kernels repeat. Its multiplier is odd, so no step loses information,
/// and every wrong input gives a wrong result.
inline constexpr Affine work_step{1664525, 1013904223};

/// The test data. The source of every copy is filled with a pattern, and the destination is compared with it
/// afterwards. Each 32-bit word is computed from its index, so no second copy of the data is needed. The
/// words look random, and are never zero before `transform`, so fresh memory does not pass for them.
struct Pattern {
  std::uint32_t first_index = 0;  ///< Where in the sequence of words this pattern starts
  Affine transform;  ///< What kernels have done to each word since it was written; by default nothing

  /// Returns the word at this index, which is a hash of the index. The constants only mix the bits.
  __host__ __device__ std::uint32_t word(std::uint64_t index) const {
    std::uint32_t mixed = (first_index + static_cast<std::uint32_t>(index)) * 0x9e3779b1U;
    mixed = (mixed ^ (mixed >> 15U)) * 0x2c1b3c6dU;
    mixed ^= mixed >> 13U;
    return transform(mixed == 0 ? 1 : mixed);
  }

  /// Returns the byte at this offset. The lowest byte of each word comes first.
  __host__ __device__ unsigned char byte(std::uint64_t offset) const {
    return static_cast<unsigned char>(word(offset / 4) >> (8 * (offset % 4)));
  }
};

/// The result of comparing memory with a pattern. The types are those that CUDA's atomics need.
struct Mismatches {
  unsigned long long words = 0;             ///< How many words were wrong
  unsigned long long first_offset = ~0ULL;  ///< In bytes; at most a page before the first wrong word
};

}  // namespace linksurvey::cuda
