#include "gpus.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <set>

#include "cuda_device.hpp"
#include "errors.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::cuda {
namespace {

/// Turns CUDA's number for a version, such as 12040, into "12.4".
std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

/// Writes the UUID as nvidia-smi does: "GPU-", and then groups of 8, 4, 4, 4 and 12 hexadecimal digits.
std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int index = 0; index < 16; ++index) {
    if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[index]));
  }
  return text;
}

/// Whether a list with commas, such as "0,1,0", has an entry twice.
bool has_repeats(const std::string& list) {
  const std::vector<std::string> names = split(list, ",");
  return std::set(names.begin(), names.end()).size() < names.size();
}

/// Explains why CUDA did not start. It sets `start_error` only if the node is at fault, and not the build or
/// the job's environment.
measure::Visibility explain_failed_start(cudaError_t result) {
  int driver_version = 0;
  cudaDriverGetVersion(&driver_version);
  // With no driver at all, CUDA's own words are "driver version is insufficient".
  if (driver_version == 0) return {.problem = "no NVIDIA driver is installed (libcuda.so.1 does not load)"};
  if (result == cudaErrorInsufficientDriver) {
    return {.problem = fmt::format("the NVIDIA driver supports CUDA {} and this build needs {}",
                                   version_text(driver_version), cuda_runtime_version())};
  }
  // CUDA_VISIBLE_DEVICES is the likely cause if it is set and CUDA finds no GPU, or if it names one twice.
  if (const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
      list != nullptr &&
      (result == cudaErrorNoDevice || (result == cudaErrorInvalidDevice && has_repeats(list)))) {
    return {.problem = fmt::format("CUDA lists no GPU with CUDA_VISIBLE_DEVICES='{}'", list)};
  }
  const std::string problem =
      fmt::format("CUDA does not start: {} ({})", cudaGetErrorString(result), cudaGetErrorName(result));
  if (is_no_fault_of_node(result)) return {.problem = problem};
  return {.problem = fmt::format("{}; {}", problem, likely_cause_at_start(result)),
          .start_error = cudaGetErrorName(result)};
}

cudaDeviceProp properties_of(int ordinal) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, ordinal), "reading a GPU's properties");
  return properties;
}

}  // namespace

std::string cuda_runtime_version() { return version_text(CUDART_VERSION); }

measure::Visibility list_cuda_gpus() {
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess)
    return explain_failed_start(result);
  measure::Visibility visible;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::array<char, 32> pci{};
    check_cuda(cudaDeviceGetPCIBusId(pci.data(), pci.size(), ordinal), "reading a GPU's address");
    const cudaDeviceProp properties = properties_of(ordinal);
    // A MIG instance is a slice of a GPU. It has a name such as "NVIDIA H100 MIG 1g.10gb".
    const bool mig = std::string_view(properties.name).find(" MIG ") != std::string_view::npos;
    visible.gpus.push_back({canonical_pci(pci.data()), uuid_text(properties.uuid), mig});
  }
  return visible;
}

std::unique_ptr<measure::Device> open_cuda_gpu(const measure::VisibleGpu& gpu,
                                               const hardware::Topology& topology) {
  int ordinal = 0;
  check_cuda(cudaDeviceGetByPCIBusId(&ordinal, gpu.pci.c_str()), "finding the GPU by its address");
  return std::make_unique<CudaDevice>(ordinal, properties_of(ordinal), gpu.pci, topology);
}

}  // namespace linksurvey::cuda
