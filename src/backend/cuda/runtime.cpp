#include "runtime.hpp"

#include <fmt/format.h>

#include "errors.hpp"
#include "linksurvey/measure/device.hpp"

namespace linksurvey::cuda {
namespace {

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreateWithFlags(&event, flags), "making an event");
  return Event(event);
}

}  // namespace

void check_cuda(cudaError_t result, std::string_view doing) {
  if (result == cudaSuccess) return;
  cudaGetLastError();  // Clear the error, or the next kernel launch would report it again.
  throw measure::StepError(
      is_no_fault_of_node(result) ? Cause::unavailable : Cause::gpu_error,
      fmt::format("{} ({}) while {}", cudaGetErrorString(result), cudaGetErrorName(result), doing));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "making a stream");
  return Stream(stream);
}

Event make_timing_event() { return make_event(cudaEventDefault); }

Event make_ordering_event() { return make_event(cudaEventDisableTiming); }

DeviceMemory allocate_on_device(std::size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, bytes), "allocating device memory");
  return DeviceMemory(static_cast<std::byte*>(memory));
}

void record(const Event& event, cudaStream_t stream) {
  check_cuda(cudaEventRecord(event.get(), stream), "recording an event");
}

void wait_for(cudaStream_t stream, const Event& event) {
  check_cuda(cudaStreamWaitEvent(stream, event.get(), /*flags=*/0), "ordering two streams");
}

void synchronise(cudaStream_t stream) { check_cuda(cudaStreamSynchronize(stream), "waiting for a stream"); }

void copy_async(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "queueing a copy");
}

double seconds_between(const Event& first, const Event& second) {
  float milliseconds = 0;
  check_cuda(cudaEventElapsedTime(&milliseconds, first.get(), second.get()), "reading an event's time");
  return milliseconds * 1e-3;
}

}  // namespace linksurvey::cuda
