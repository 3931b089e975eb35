#pragma once

#include <cuda_runtime_api.h>

#include <string_view>

// These functions decide which of CUDA's errors count against a node. The meanings are those of
// driver_types.h.

namespace linksurvey::cuda {

/// Whether the build, the job's limits or MPS (NVIDIA's service for sharing a GPU) caused the error. It then
/// says nothing about the node.
bool is_no_fault_of_node(cudaError_t error);

/// Returns the likely cause, as a hint for the user, when CUDA fails to start with this error.
std::string_view likely_cause_at_start(cudaError_t error);

}  // namespace linksurvey::cuda
