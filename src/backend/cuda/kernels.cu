#include "kernels.hpp"

namespace linksurvey::cuda {
namespace {

constexpr unsigned block_threads = 256;
constexpr unsigned warp_threads = 32;

unsigned blocks_for(std::size_t threads) {
  return static_cast<unsigned>((threads + block_threads - 1) / block_threads);
}

__device__ std::size_t thread_index() {
  return static_cast<std::size_t>(blockIdx.x) * blockDim.x + threadIdx.x;
}

/// Returns the four words of the pattern that belong in element `index` of an array of uint4.
__device__ uint4 pattern_vector(Pattern pattern, std::size_t index) {
  return {pattern.word(4 * index), pattern.word(4 * index + 1), pattern.word(4 * index + 2),
          pattern.word(4 * index + 3)};
}

__global__ void fill(uint4* data, std::size_t count, Pattern pattern) {
  const std::size_t index = thread_index();
  if (index < count) data[index] = pattern_vector(pattern, index);
}

/// Each thread compares 16 bytes with the pattern, and adds its wrong words to `found`.
__global__ void check(const uint4* data, std::size_t bytes, Pattern pattern, Mismatches* found) {
  const std::size_t index = thread_index();
  const std::size_t offset = index * sizeof(uint4);
  unsigned wrong = 0;
  if (offset + sizeof(uint4) <= bytes) {
    const uint4 seen = data[index];
    const uint4 wanted = pattern_vector(pattern, index);
    wrong = (seen.x != wanted.x) + (seen.y != wanted.y) + (seen.z != wanted.z) + (seen.w != wanted.w);
  } else {
    // This thread has the last few bytes, or none. They count as one wrong word if any of them differs.
    const auto* tail = reinterpret_cast<const unsigned char*>(data);
    for (std::size_t position = offset; position < bytes; ++position)
      wrong |= tail[position] != pattern.byte(position);
  }
  if (wrong == 0) return;
  atomicAdd(&found->words, static_cast<unsigned long long>(wrong));
  atomicMin(&found->first_offset, static_cast<unsigned long long>(offset));
}

template <class Element>
__global__ void copy(Element* __restrict__ to, const Element* __restrict__ from, std::size_t count) {
  const std::size_t index = thread_index();
  if (index < count) to[index] = from[index];
}

/// Makes two copies of `count` elements each. Warps 0 and 1 take elements 0-31 of the first and of the second
/// copy, warps 2 and 3 take elements 32-63, and so on.
__global__ void two_copies(KernelCopy first, KernelCopy second, std::size_t count, unsigned repeats) {
  const std::size_t warp = thread_index() / warp_threads;
  const std::size_t index = warp / 2 * warp_threads + threadIdx.x % warp_threads;
  if (index >= count) return;
  const KernelCopy own = warp % 2 == 0 ? first : second;
  // __ldcg and __stcg bypass the multiprocessor's cache, so that every repeat is a transfer.
  for (unsigned done = 0; done < repeats; ++done)
    __stcg(static_cast<uint4*>(own.to) + index, __ldcg(static_cast<const uint4*>(own.from) + index));
}

/// Follows the chain for `reads` steps from its stored position, and stores where it ended. Only the block
/// `chosen` does so.
__global__ void chase(Chain chain, unsigned reads, unsigned chosen) {
  if (blockIdx.x != chosen) return;
  // The data are volatile, so that every read crosses the link. The mask keeps a wrong word from leading
  // outside the buffer.
  const volatile std::uint64_t* data = chain.data;
  std::uint64_t position = *chain.position;
  for (unsigned done = 0; done < reads; ++done) position = data[position & (chain.words - 1)];
  *chain.position = position;
}

/// Applies `step` to every word, `steps` times over. Each thread takes four words.
__global__ void work(uint4* data, std::size_t count, Affine step, std::uint32_t steps) {
  const std::size_t index = thread_index();
  if (index >= count) return;
  uint4 value = data[index];
  for (std::uint32_t done = 0; done < steps; ++done)
    value = {step(value.x), step(value.y), step(value.z), step(value.w)};
  data[index] = value;
}

template <class Element>
cudaError_t launch_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  const std::size_t count = bytes / sizeof(Element);
  copy<<<blocks_for(count), block_threads, 0, stream>>>(static_cast<Element*>(to),
                                                        static_cast<const Element*>(from), count);
  return cudaGetLastError();
}

}  // namespace

cudaError_t preload_kernels() {
  // Asking for the attributes of a kernel makes CUDA load it. They are not used.
  cudaFuncAttributes attributes;
  for (const void* kernel :
       {reinterpret_cast<const void*>(fill), reinterpret_cast<const void*>(check),
        reinterpret_cast<const void*>(copy<uint4>), reinterpret_cast<const void*>(copy<float3>),
        reinterpret_cast<const void*>(two_copies), reinterpret_cast<const void*>(chase),
        reinterpret_cast<const void*>(work)}) {
    if (const cudaError_t result = cudaFuncGetAttributes(&attributes, kernel); result != cudaSuccess)
      return result;
  }
  return cudaSuccess;
}

bool kernels_have_debug_code() {
#ifdef __CUDACC_DEBUG__
  return true;
#else
  return false;
#endif
}

cudaError_t launch_fill(void* data, std::size_t bytes, Pattern pattern, cudaStream_t stream) {
  const std::size_t count = bytes / sizeof(uint4);
  fill<<<blocks_for(count), block_threads, 0, stream>>>(static_cast<uint4*>(data), count, pattern);
  return cudaGetLastError();
}

cudaError_t launch_check(const void* data, std::size_t bytes, Pattern pattern, Mismatches* found,
                         cudaStream_t stream) {
  // One more thread checks the bytes after the last whole uint4.
  check<<<blocks_for(bytes / sizeof(uint4) + 1), block_threads, 0, stream>>>(static_cast<const uint4*>(data),
                                                                             bytes, pattern, found);
  return cudaGetLastError();
}

cudaError_t launch_coalesced_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  return launch_copy<uint4>(to, from, bytes, stream);
}

cudaError_t launch_float3_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  return launch_copy<float3>(to, from, bytes, stream);
}

cudaError_t launch_two_copies(KernelCopy first, KernelCopy second, std::size_t bytes, unsigned repeats,
                              cudaStream_t stream) {
  const std::size_t count = bytes / sizeof(uint4);
  two_copies<<<blocks_for(2 * count), block_threads, 0, stream>>>(first, second, count, repeats);
  return cudaGetLastError();
}

cudaError_t launch_chase(Chain chain, unsigned reads, unsigned blocks, unsigned chosen, cudaStream_t stream) {
  chase<<<blocks, 1, 0, stream>>>(chain, reads, chosen);
  return cudaGetLastError();
}

cudaError_t launch_work(void* data, std::size_t bytes, Affine step, std::uint32_t steps,
                        cudaStream_t stream) {
  const std::size_t count = bytes / sizeof(uint4);
  work<<<blocks_for(count), block_threads, 0, stream>>>(static_cast<uint4*>(data), count, step, steps);
  return cudaGetLastError();
}

}  // namespace linksurvey::cuda
