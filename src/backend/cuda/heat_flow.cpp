#include "heat_flow.hpp"

#include "kernels.hpp"

namespace linksurvey::cuda {
namespace {

/// With this many steps on each word, the arithmetic takes about as long as reading and writing the memory,
/// so that both draw power.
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

/// The load copies nothing, so it has no direction and no rate.
Flow::Shape HeatFlow::shape() const {
  return {/*directions=*/{}, /*unit_bytes=*/0, /*queue_depth=*/8, stream_};
}

void HeatFlow::enqueue_unit() {
  for (int pass = 0; pass < passes_per_unit; ++pass) {
    check_cuda(launch_work(data_, buffer_bytes, work_step, steps_per_pass, stream_), "launching the load");
  }
  // Keep track of what the buffer should hold after these kernels, for `verify`.
  pattern_.transform = pattern_.transform.then(work_step, passes_per_unit * steps_per_pass);
}

void HeatFlow::verify() { device_.verify(buffer_bytes, pattern_, "the compute load"); }

}  // namespace linksurvey::cuda
