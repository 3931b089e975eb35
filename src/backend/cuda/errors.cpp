#include "errors.hpp"

namespace linksurvey::cuda {

bool is_no_fault_of_node(cudaError_t error) {
  switch (error) {
    // The job's limits and environment
    case cudaErrorMemoryAllocation:
    case cudaErrorDevicesUnavailable:
    case cudaErrorNoDevice:
    case cudaErrorStubLibrary:
    case cudaErrorOperatingSystem:
    // A build for other GPUs or for a newer driver
    case cudaErrorInsufficientDriver:
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidPtx:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilationDisabled:
    // MPS
    case cudaErrorMpsConnectionFailed:
    case cudaErrorMpsRpcFailure:
    case cudaErrorMpsServerNotReady:
    case cudaErrorMpsMaxClientsReached:
    case cudaErrorMpsMaxConnectionsReached:
    case cudaErrorMpsClientTerminated:
      return true;
    default:
      return false;
  }
}

std::string_view likely_cause_at_start(cudaError_t error) {
  switch (error) {
    case cudaErrorSystemNotReady:
      return "nvidia-fabricmanager is probably not running, or not of the driver's version";
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return "libcuda and the kernel module probably differ, as after a driver upgrade with no reboot";
    case cudaErrorUnknown:
      return "the nvidia_uvm module is probably not loaded, or /dev/nvidia-uvm is missing";
    case cudaErrorDeviceNotLicensed:
      return "the virtual GPU has no licence";
    default:
      return "the driver probably failed to start a GPU: look for NVRM lines in dmesg";
  }
}

}  // namespace linksurvey::cuda
