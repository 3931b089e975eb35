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

  Affine then(Affine step, std::uint32_t steps) const {
    Affine total = *this;
    for (; steps > 0; --steps) total = {step.multiplier * total.multiplier, step(total.addend)};
    return total;
  }

  Affine repeated(std::uint32_t steps) const { return Affine().then(*this, steps); }
};

/// An odd multiplier, so that no step loses information and every wrong input gives a wrong result.
inline constexpr Affine work_step{1664525, 1013904223};

/// Words that look random and are never zero, so that fresh memory never passes for them.
struct Pattern {
  std::uint32_t first_index = 0;
  Affine transform;

  __host__ __device__ std::uint32_t word(std::uint64_t index) const {
    std::uint32_t mixed = (first_index + static_cast<std::uint32_t>(index)) * 0x9e3779b1U;
    mixed = (mixed ^ (mixed >> 15U)) * 0x2c1b3c6dU;
    mixed ^= mixed >> 13U;
    return transform(mixed == 0 ? 1 : mixed);
  }

  __host__ __device__ unsigned char byte(std::uint64_t offset) const {
    return static_cast<unsigned char>(word(offset / 4) >> (8 * (offset % 4)));
  }
};

/// The types are those of CUDA's atomics.
struct Mismatches {
  unsigned long long words = 0;
  unsigned long long first_offset = ~0ULL;
};

}  // namespace linksurvey::cuda
