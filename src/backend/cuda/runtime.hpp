#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>

namespace linksurvey::cuda {

/// Throws StepError if the call failed. Its cause is `gpu_error`, or `unavailable` if the node is not at
/// fault. `doing` ends the message, as in "... while making a stream".
void check_cuda(cudaError_t result, std::string_view doing);

template <auto destroy>
struct CudaDeleter {
  template <class Handle>
  void operator()(Handle* handle) const {
    destroy(handle);
  }
};

using Stream = std::unique_ptr<CUstream_st, CudaDeleter<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, CudaDeleter<cudaEventDestroy>>;
using DeviceMemory = std::unique_ptr<std::byte, CudaDeleter<cudaFree>>;

Stream make_stream();
Event make_timing_event();
/// Makes an event that streams can wait for, but that records no time.
Event make_ordering_event();
DeviceMemory allocate_on_device(std::size_t bytes);

void record(const Event& event, cudaStream_t stream);
/// Makes the later work of `stream` wait for the event. The calling thread does not wait.
void wait_for(cudaStream_t stream, const Event& event);
void synchronise(cudaStream_t stream);
void copy_async(void* to, const void* from, std::size_t bytes, cudaStream_t stream);
double seconds_between(const Event& first, const Event& second);

}  // namespace linksurvey::cuda
