#include "gpus.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "cuda_device.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::cuda {
namespace {

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int index = 0; index < 16; ++index) {
    if (index == 0 || index == 4 || index == 6 || index == 8 || index == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(uuid.bytes[index]));
  }
  return text;
}

std::string why_no_gpus(cudaError_t result) {
  int driver = 0;
  cudaDriverGetVersion(&driver);
  // With no driver at all, CUDA's own words are "driver version is insufficient".
  if (driver == 0) return "no NVIDIA driver is installed (libcuda.so.1 does not load)";
  if (result == cudaErrorInsufficientDriver) {
    return fmt::format("the NVIDIA driver supports CUDA {} and this build needs {}", version_text(driver),
                       cuda_runtime_version());
  }
  if (result == cudaErrorNoDevice && std::getenv("CUDA_VISIBLE_DEVICES") != nullptr) {
    return fmt::format("CUDA lists no GPU with CUDA_VISIBLE_DEVICES='{}'",
                       environment("CUDA_VISIBLE_DEVICES"));
  }
  return fmt::format("CUDA does not start: {} ({})", cudaGetErrorString(result), cudaGetErrorName(result));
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
    return {{}, why_no_gpus(result)};
  measure::Visibility visible;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    std::array<char, 32> pci{};
    check_cuda(cudaDeviceGetPCIBusId(pci.data(), pci.size(), ordinal), "reading a GPU's address");
    const cudaDeviceProp properties = properties_of(ordinal);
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
