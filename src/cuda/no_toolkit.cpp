#include "gpus.hpp"

namespace linksurvey {
namespace {

constexpr const char* no_toolkit =
    "this linksurvey was built without a CUDA toolkit, so it can only simulate and analyse";

}  // namespace

std::string cuda_runtime_version() { return {}; }

Visibility list_cuda_gpus() { return {{}, no_toolkit}; }

std::unique_ptr<Device> open_cuda_gpu(const VisibleGpu& /*gpu*/, const Topology& /*topology*/) {
  throw StepError(Cause::unavailable, no_toolkit);
}

}  // namespace linksurvey
