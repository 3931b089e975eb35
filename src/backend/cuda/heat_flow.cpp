#include "heat_flow.hpp"

#include "kernels.hpp"

namespace linksurvey::cuda {
namespace {

/// The arithmetic then takes about as long as the memory does, so that both draw power.
constexpr std::uint32_t steps_per_pass = 32;
constexpr int passes_per_unit = 4;

}  // namespace

HeatFlow::HeatFlow(Buffer& device, std::uint32_t serial, cudaStream_t stream)
    : device_(device),
      data_(device.destination(buffer_bytes).for_kernels),
      pattern_{serial},
      stream_(stream) {
  check_cuda(launch_fill(data_, buffer_bytes, pattern_, stream_), "writing the pattern");
}

Flow::Shape HeatFlow::shape() const { return {{}, 0, 8, stream_}; }

void HeatFlow::enqueue_unit() {
  for (int pass = 0; pass < passes_per_unit; ++pass) {
    check_cuda(launch_work(data_, buffer_bytes, work_step, steps_per_pass, stream_), "launching the load");
  }
  pattern_.transform = pattern_.transform.then(work_step, passes_per_unit * steps_per_pass);
}

void HeatFlow::verify() { device_.verify(buffer_bytes, pattern_, "the compute load"); }

}  // namespace linksurvey::cuda
