// The runtime's calls on memory, streams and events, and the program's kernels. Data change as work is
// queued, and only its timing follows the streams: a missing wait between two streams goes unnoticed.

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "context.hpp"
#include "host_pattern.hpp"
#include "kernels.hpp"
#include "memory.hpp"

using namespace linksurvey::standin;

namespace {

/// So that a loop that only polls still sees time pass.
constexpr double query_seconds = 5e-6;

std::byte* bytes_at(void* data) { return static_cast<std::byte*>(data); }

cudaError_t allocate(void** data, std::size_t bytes, MemoryKind kind) {
  if (const cudaError_t error = enter_context()) return error;
  if (bytes > device_memory_bytes) return report(cudaErrorMemoryAllocation);
  // Pinned memory lands where the caller's policy puts it, and device memory costs nothing until it is used.
  const int residency = kind == MemoryKind::device ? MAP_NORESERVE : MAP_POPULATE;
  *data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | residency, -1, 0);
  if (*data == MAP_FAILED) return report(cudaErrorMemoryAllocation);
  memory().add({bytes_at(*data), bytes, kind});
  return cudaSuccess;
}

cudaError_t release(void* data, MemoryKind kind, cudaError_t if_unknown) {
  const std::optional<Block> block = memory().block_at(data);
  if (!block || block->data != data || block->kind != kind) return report(if_unknown);
  memory().remove(*block);
  if (kind != MemoryKind::registered) munmap(data, block->bytes);
  return cudaSuccess;
}

/// Whether the range ends inside the block in which it begins. Pageable memory has no known end.
bool fits(const void* data, std::size_t bytes) {
  const std::optional<Block> block = memory().block_at(data);
  return !block || static_cast<const std::byte*>(data) + bytes <= block->data + block->bytes;
}

cudaError_t launch(const void* data, std::size_t bytes, double operations, cudaStream_t stream) {
  if (const cudaError_t error = enter_context()) return error;
  if (!memory().block_at(data) || !fits(data, bytes)) return report(cudaErrorIllegalAddress);
  current_context()->run_kernel(data, bytes, operations, stream);
  return cudaSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
cudaError_t cudaMalloc(void** data, size_t bytes) { return allocate(data, bytes, MemoryKind::device); }

cudaError_t cudaFree(void* data) { return release(data, MemoryKind::device, cudaErrorInvalidValue); }

cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned flags) {
  if ((flags & cudaHostAllocMapped) != 0) return allocate(data, bytes, MemoryKind::host_allocated);
  // Memory that is not mapped is treated as pageable: its data really move, and a kernel on it fails.
  if (const cudaError_t error = enter_context()) return error;
  *data = std::aligned_alloc(linksurvey::cuda::page_bytes, bytes);
  return report(*data == nullptr ? cudaErrorMemoryAllocation : cudaSuccess);
}

cudaError_t cudaFreeHost(void* data) {
  if (memory().block_at(data)) return release(data, MemoryKind::host_allocated, cudaErrorInvalidValue);
  std::free(data);
  return cudaSuccess;
}

cudaError_t cudaHostRegister(void* data, size_t bytes, unsigned /*flags*/) {
  if (const cudaError_t error = enter_context()) return error;
  if (current_context()->gpu().fault("no-register")) return report(cudaErrorNotSupported);
  if (memory().block_at(data)) return report(cudaErrorHostMemoryAlreadyRegistered);
  memory().add({bytes_at(data), bytes, MemoryKind::registered});
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* data) {
  return release(data, MemoryKind::registered, cudaErrorHostMemoryNotRegistered);
}

cudaError_t cudaHostGetDevicePointer(void** mapped, void* data, unsigned /*flags*/) {
  *mapped = data;
  return report(memory().block_at(data) ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  if (const cudaError_t error = enter_context()) return error;
  if (!fits(to, bytes) || !fits(from, bytes)) return report(cudaErrorInvalidValue);
  current_context()->copy(to, from, bytes, stream);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  if (const cudaError_t error = enter_context()) return error;
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (const cudaError_t error = enter_context()) return error;
  current_context()->wait_until(stream->busy_until);
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  stream->busy_until = std::max(stream->busy_until, event->time.value_or(0));
  return enter_context();
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  if (const cudaError_t error = enter_context()) return error;
  *event = new CUevent_st{.timed = (flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (const cudaError_t error = enter_context()) return error;
  event->time = std::max(current_context()->now(), stream->busy_until);
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (const cudaError_t error = enter_context()) return error;
  Context& context = *current_context();
  context.wait_until(context.now() + query_seconds);
  return event->time.value_or(0) <= context.now() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t first, cudaEvent_t second) {
  if (const cudaError_t error = enter_context()) return error;
  if (!first->timed || !second->timed || !first->time || !second->time)
    return report(cudaErrorInvalidResourceHandle);
  if (std::max(*first->time, *second->time) > current_context()->now()) return cudaErrorNotReady;
  *milliseconds = static_cast<float>(1e3 * (*second->time - *first->time));
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace linksurvey::cuda {

cudaError_t preload_kernels() { return enter_context(); }

bool kernels_have_debug_code() { return false; }

cudaError_t launch_fill(void* data, std::size_t bytes, Pattern pattern, cudaStream_t stream) {
  if (const cudaError_t error = launch(data, bytes, 0, stream)) return error;
  memory().fill(bytes_at(data), bytes, pattern);
  return cudaGetLastError();
}

cudaError_t launch_check(const void* data, std::size_t bytes, Pattern pattern, Mismatches* found,
                         cudaStream_t stream) {
  if (const cudaError_t error = launch(data, bytes, 0, stream)) return error;
  memory().check(static_cast<const std::byte*>(data), bytes, pattern, *found);
  return cudaGetLastError();
}

cudaError_t launch_coalesced_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
  return cudaGetLastError();
}

cudaError_t launch_float3_copy(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
  return cudaGetLastError();
}

cudaError_t launch_two_copies(KernelCopy first, KernelCopy second, std::size_t bytes, unsigned repeats,
                              cudaStream_t stream) {
  CUstream_st beside = *stream;
  for (unsigned done = 0; done < repeats; ++done) {
    cudaMemcpyAsync(first.to, first.from, bytes, cudaMemcpyDefault, stream);
    cudaMemcpyAsync(second.to, second.from, bytes, cudaMemcpyDefault, &beside);
  }
  stream->busy_until = std::max(stream->busy_until, beside.busy_until);
  return cudaGetLastError();
}

cudaError_t launch_chase(Chain chain, unsigned reads, unsigned blocks, unsigned chosen, cudaStream_t stream) {
  if (const cudaError_t error = enter_context()) return error;
  if (chosen >= blocks) return report(cudaErrorInvalidValue);
  for (unsigned done = 0; done < reads; ++done) *chain.position = chain.data[*chain.position % chain.words];
  current_context()->read_in_turn(chain.data, reads, stream);
  return cudaGetLastError();
}

cudaError_t launch_work(void* data, std::size_t bytes, Affine step, std::uint32_t steps,
                        cudaStream_t stream) {
  if (const cudaError_t error = launch(data, bytes, steps, stream)) return error;
  memory().transform(bytes_at(data), bytes, step.repeated(steps));
  return cudaGetLastError();
}

}  // namespace linksurvey::cuda
