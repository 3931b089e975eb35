#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "pattern.hpp"

// Each `launch_` function queues one kernel on `stream`, and does not wait for it. Its pointers must be valid
// on the GPU, and aligned to 16 bytes. `bytes` must be a multiple of 16, unless the function says otherwise.

namespace linksurvey::cuda {

/// CUDA loads a kernel at its first launch. This loads all of them now, so that it cannot happen in a window.
cudaError_t preload_kernels();

/// Whether the kernels were compiled for debugging on the device (nvcc -G), which makes them much slower.
bool kernels_have_debug_code();

/// Writes the test data `pattern` to `data`.
cudaError_t launch_fill(void* data, std::size_t bytes, Pattern pattern, cudaStream_t stream);

/// Counts in `found` the words that differ from the pattern. Any size will do.
cudaError_t launch_check(const void* data, std::size_t bytes, Pattern pattern, Mismatches* found,
                         cudaStream_t stream);

/// Copies with a kernel in which each thread moves 16 bytes.
cudaError_t launch_coalesced_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

/// Copies with a kernel in which each thread moves one float3, as an application would write it. `bytes` is a
/// multiple of 12.
cudaError_t launch_float3_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream);

struct KernelCopy {
  void* to;
  const void* from;
};

/// One kernel makes both copies, `repeats` times over: even warps the first, and odd warps the second.
/// `bytes` is the size of each copy, and a multiple of 512.
cudaError_t launch_two_copies(KernelCopy first, KernelCopy second, std::size_t bytes, unsigned repeats,
                              cudaStream_t stream);

/// A buffer of 64-bit words, whose number is a power of two. Each word of the chain holds the index of the
/// next.
struct Chain {
  const std::uint64_t* data;
  std::uint64_t words;
  std::uint64_t* position;  ///< In device memory: where the next launch goes on
};

/// Follows the chain for `reads` steps. It launches `blocks` blocks of one thread, of which only the block
/// `chosen` reads, so that the caller can vary the multiprocessor.
cudaError_t launch_chase(Chain chain, unsigned reads, unsigned blocks, unsigned chosen, cudaStream_t stream);

/// Applies `step` to every word, `steps` times over.
cudaError_t launch_work(void* data, std::size_t bytes, Affine step, std::uint32_t steps, cudaStream_t stream);

}  // namespace linksurvey::cuda
