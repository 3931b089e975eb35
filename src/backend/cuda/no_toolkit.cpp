#include "gpus.hpp"

namespace linksurvey::cuda {
namespace {

constexpr const char* no_toolkit =
    "this linksurvey was built without a CUDA toolkit, so it can only simulate and analyse";

}  // namespace

std::string cuda_runtime_version() { return {}; }

measure::Visibility list_cuda_gpus() { return {/*gpus=*/{}, /*problem=*/no_toolkit}; }

std::unique_ptr<measure::Device> open_cuda_gpu(const measure::VisibleGpu& /*gpu*/,
                                               const hardware::Topology& /*topology*/) {
  throw measure::StepError(Cause::unavailable, no_toolkit);
}

}  // namespace linksurvey::cuda
