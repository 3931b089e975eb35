#pragma once

#include <memory>
#include <string>

#include "linksurvey/hardware/topology.hpp"
#include "linksurvey/measure/device.hpp"

// This is all that local_machine.cpp needs from CUDA. A build with a toolkit takes it from gpus.cpp, and one
// without from no_toolkit.cpp.

namespace linksurvey::cuda {

/// The CUDA version of this build, such as "12.4". It is empty in a build without a toolkit.
std::string cuda_runtime_version();

/// Lists the GPUs that CUDA shows to this process, or says why there are none. It makes no CUDA context.
measure::Visibility list_cuda_gpus();

/// Returns the device for a GPU that `list_cuda_gpus` has listed. `topology` must outlive it. Throws
/// StepError if CUDA cannot find the GPU, or if the build has no toolkit.
std::unique_ptr<measure::Device> open_cuda_gpu(const measure::VisibleGpu& gpu,
                                               const hardware::Topology& topology);

}  // namespace linksurvey::cuda
