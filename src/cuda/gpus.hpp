#pragma once

#include <memory>
#include <string>

#include "linksurvey/measure/device.hpp"
#include "linksurvey/topology/topology.hpp"

// All that the machine needs from CUDA. gpus.cpp has it with a toolkit, no_toolkit.cpp without.

namespace linksurvey {

std::string cuda_runtime_version();

/// Makes no context.
Visibility list_cuda_gpus();

std::unique_ptr<Device> open_cuda_gpu(const VisibleGpu& gpu, const Topology& topology);

}  // namespace linksurvey
