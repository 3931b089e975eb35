#pragma once

#include <memory>
#include <string>

#include "linksurvey/hardware/topology.hpp"
#include "linksurvey/measure/device.hpp"

// All that the machine needs from CUDA. gpus.cpp has it with a toolkit, no_toolkit.cpp without.

namespace linksurvey::cuda {

std::string cuda_runtime_version();

/// Makes no context.
measure::Visibility list_cuda_gpus();

std::unique_ptr<measure::Device> open_cuda_gpu(const measure::VisibleGpu& gpu,
                                               const hardware::Topology& topology);

}  // namespace linksurvey::cuda
