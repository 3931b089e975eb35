#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "kernel_files.hpp"
#include "linksurvey/hardware/evidence.hpp"
#include "linksurvey/support/text.hpp"
#include "nvml.hpp"

// Explains why CUDA does not list a GPU. The answer `missing` fails the node, so it is given only on evidence
// that a job's allocation or container cannot cause.

namespace linksurvey::hardware {
namespace {

/// Whether this driver reserves a device for a virtual machine. Any name with "vfio" in it counts, because
/// Grace has a vfio driver of its own.
bool reserves_for_guest(std::string_view driver) {
  return driver.find("vfio") != std::string_view::npos || driver == "pci-stub" || driver == "pciback";
}

/// Whether the device's vendor id reads as 0xffff, which is what a PCI read gives when nothing answers.
bool answers_with_all_ones(const std::filesystem::path& device) {
  std::array<char, 2> vendor{};
  std::ifstream(device / "config", std::ios::binary).read(vendor.data(), vendor.size());
  return vendor == std::array{'\xff', '\xff'};
}

/// Looks for the cause in sysfs. Returns nothing if the GPU is on the bus and bound to the nvidia driver, or
/// if sysfs shows no PCI devices at all.
std::optional<DriverView> view_from_bus(const std::string& pci, const std::filesystem::path& root) {
  const std::filesystem::path device = root / "sys/bus/pci/devices" / pci;
  if (entries_of(device.parent_path()).empty()) return std::nullopt;
  if (!is_present(device)) return DriverView{GpuState::missing, "it is no longer on the PCI bus"};
  if (answers_with_all_ones(device)) {
    return DriverView{GpuState::missing,
                      "it has fallen off the bus: its PCI configuration reads as all ones"};
  }
  std::error_code error;
  const std::string driver = std::filesystem::read_symlink(device / "driver", error).filename();
  if (driver.empty()) return DriverView{GpuState::missing, "no driver is bound to it"};
  if (reserves_for_guest(driver))
    return DriverView{.state = GpuState::hidden,
                      .reason = fmt::format("it is bound to {}, for a virtual machine", driver),
                      .withheld = true};
  if (driver != "nvidia") {
    return DriverView{GpuState::missing, fmt::format("it is bound to {}, not to the nvidia driver", driver)};
  }
  return std::nullopt;
}

/// Whether something is mounted over /proc/driver/nvidia. NVIDIA's container runtime mounts its own copy
/// there, which lists only the container's GPUs.
bool container_replaces_driver_list(const std::filesystem::path& root) {
  const std::string mounts = read_attribute(root / "proc/self/mountinfo");
  return mounts.find(" /proc/driver/nvidia") != std::string::npos;
}

/// Looks for the cause by opening the GPU's device file, such as /dev/nvidia3 for `minor` 3. Opening it
/// starts the GPU, so that fails for a GPU that cannot start. Returns nothing if the file opens.
std::optional<DriverView> view_from_device_file(std::int64_t minor, const std::filesystem::path& root) {
  const std::string name = fmt::format("dev/nvidia{}", minor);
  const int file = open((root / name).c_str(), O_RDWR | O_CLOEXEC);
  if (file >= 0) {
    close(file);
    return std::nullopt;
  }
  const int error = errno;
  // These errors come from the driver, so the job was allowed to reach it.
  if (error == EIO || error == ENXIO || error == ENODEV) {
    return DriverView{GpuState::missing, fmt::format("the driver failed to initialise it (/{}: {})", name,
                                                     std::strerror(error))};
  }
  // Any other error may come from the job's limits. Only EPERM shows that a device cgroup refused on purpose.
  const bool is_withheld = error == EPERM;
  const std::string_view cause =
      is_withheld ? "the job or container may not use it" : "its device file cannot be opened";
  return DriverView{.state = GpuState::hidden,
                    .reason = fmt::format("{} (/{}: {})", cause, name, std::strerror(error)),
                    .withheld = is_withheld};
}

/// Returns the state `hidden` for a GPU that the driver has, and in which no fault was found. The reason
/// mentions CUDA_VISIBLE_DEVICES if that is set. It is only a likely cause, because the other ranks' values
/// are not known here.
DriverView hidden_from_cuda() {
  std::string reason = "the driver has it, but CUDA shows it to no rank";
  if (!environment("CUDA_VISIBLE_DEVICES").empty()) reason += ", perhaps because CUDA_VISIBLE_DEVICES is set";
  return {GpuState::hidden, reason};
}

/// Looks for the cause in /proc/driver/nvidia, then in the GPU's device file, and last in `nvml`, which is
/// the lookup that failed to find the GPU.
DriverView view_from_driver(const std::string& pci, const std::filesystem::path& root,
                            const NvmlLookup& nvml) {
  const std::filesystem::path folder = root / "proc/driver/nvidia/gpus" / pci;
  if (!is_present(folder)) {
    // The GPU is not in the driver's list. That is a fault only if this process sees the host's whole list.
    const bool sees_hosts_list = is_present(folder.parent_path()) && !container_replaces_driver_list(root);
    if (!sees_hosts_list) return {GpuState::hidden, "the container does not show it"};
    return {GpuState::missing, "the driver does not list it in /proc/driver/nvidia/gpus"};
  }
  const std::string information = read_attribute(folder / "information");
  if (field_of(information, "GPU Excluded") == "Yes") {
    return {GpuState::missing, "the driver is set to exclude it (NVreg_ExcludedGpus)"};
  }
  const std::int64_t minor = count_in(field_of(information, "Device Minor"));
  // Without this number the device file cannot be tried, so there is no proof of a fault.
  if (minor == unknown_count) return hidden_from_cuda();
  if (const std::optional<DriverView> view = view_from_device_file(minor, root)) return *view;
  // The device file opens, so the job may use the GPU. An error from NVML is then a real fault.
  if (!nvml.failure.empty()) return {GpuState::missing, "NVML says that " + nvml.failure};
  return hidden_from_cuda();
}

}  // namespace

DriverView driver_view_of(const std::string& pci, const std::filesystem::path& root) {
  const NvmlLookup nvml = look_up_in_nvml(pci);
  if (nvml.gpu_at_fault) return {GpuState::missing, "NVML says that " + nvml.failure};
  if (nvml.gpu && nvml.gpu->in_mig_mode()) return {GpuState::mig, "it is in MIG mode"};
  if (nvml.gpu) return hidden_from_cuda();
  // NVML does not have the GPU, and has not blamed it. So the kernel is asked.
  if (const std::optional<DriverView> view = view_from_bus(pci, root)) return *view;
  return view_from_driver(pci, root, nvml);
}

}  // namespace linksurvey::hardware
