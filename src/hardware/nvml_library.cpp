#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "linksurvey/hardware/evidence.hpp"
#include "nvml.hpp"
#include "nvml_call.hpp"
#include "nvml_health.hpp"

namespace linksurvey::hardware {
namespace {

/// Calls an NVML function that writes a text about a device or a process. The text is empty if that fails.
template <class Subject>
std::string nvml_text(const char* name, Subject subject) {
  std::array<char, 1024> text{};
  const auto room = static_cast<unsigned>(text.size() - 1);
  return call_nvml(name, subject, text.data(), room) == NVML_SUCCESS ? text.data() : "";
}

/// The name of a process's program. NVML may add the options, so "/usr/bin/python3 -m train" gives "python3".
std::string program_of(unsigned pid) {
  std::string command = nvml_text("nvmlSystemGetProcessName", pid);
  command.erase(std::min(command.find(" -"), command.size()));
  return command.substr(command.rfind('/') + 1);
}

/// Turns NVML's bits into a list such as "power-cap,hw-thermal". Bits that have no name are added in hex.
std::string throttle_names(unsigned long long reasons) {
  constexpr auto named = std::to_array<std::pair<unsigned long long, std::string_view>>(
      {{nvmlClocksThrottleReasonApplicationsClocksSetting, "application-clocks"},
       {nvmlClocksThrottleReasonSwPowerCap, "power-cap"},
       {nvmlClocksThrottleReasonHwSlowdown, "hw-slowdown"},
       {nvmlClocksThrottleReasonSyncBoost, "sync-boost"},
       {nvmlClocksThrottleReasonSwThermalSlowdown, "sw-thermal"},
       {nvmlClocksThrottleReasonHwThermalSlowdown, "hw-thermal"},
       {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "power-brake"},
       {nvmlClocksThrottleReasonDisplayClockSetting, "display-clocks"}});
  reasons &= ~nvmlClocksThrottleReasonGpuIdle;  // Being idle is left out, because it slows no work down.
  std::vector<std::string> names;
  for (const auto& [bit, name] : named) {
    if ((reasons & bit) != 0) names.emplace_back(name);
    reasons &= ~bit;
  }
  if (reasons != 0) names.push_back(fmt::format("{:#x}", reasons));
  return fmt::to_string(fmt::join(names, ","));
}

std::string virtualisation_name(int mode) {
  // The names are in the order of nvmlGpuVirtualizationMode_t. Its last two values are both modes of a host.
  constexpr std::array names{"none", "passthrough", "vgpu", "vgpu-host", "vgpu-host"};
  return mode >= 0 && mode < std::ssize(names) ? names[mode] : "";
}

/// Whether the machine is in protected PCIe mode, which is the confidential mode for all eight GPUs of a
/// board. It needs a query of its own, because the ordinary confidential state reads as off in it.
bool is_in_protected_pcie_mode() {
  // nvmlSystemConfComputeSettings_v1_t, which older headers lack.
  struct Settings {
    unsigned version = sizeof(Settings) | 1U << 24U;  // NVML's code for version 1 of a struct of this size
    unsigned environment = 0;
    unsigned feature = 0;
    unsigned tools_mode = 0;
    unsigned multi_gpu_mode = 0;
  } settings;
  constexpr unsigned protected_pcie = 1;
  return call_nvml("nvmlSystemGetConfComputeSettings", &settings) == NVML_SUCCESS &&
         settings.multi_gpu_mode == protected_pcie;
}

/// Returns 0 if confidential computing is off, 1 if it is on, 2 for protected PCIe, or unknown_count.
int confidential_mode() {
  if (is_in_protected_pcie_mode()) return 2;
  // nvmlConfComputeSystemState_t, which older headers lack: environment, feature and tools mode.
  std::array<unsigned, 3> state{};
  if (call_nvml("nvmlSystemGetConfComputeState", state.data()) != NVML_SUCCESS) return unknown_count;
  const unsigned feature = state[1];
  return feature != 0 ? 1 : 0;
}

class LibraryGpu final : public NvmlGpu {
 public:
  explicit LibraryGpu(nvmlDevice_t device) : device_(device) {}

  void read_identity(GpuRecord& gpu) const override {
    if (gpu.uuid.empty()) gpu.uuid = nvml_text("nvmlDeviceGetUUID", device_);
    if (gpu.model.empty()) gpu.model = nvml_text("nvmlDeviceGetName", device_);
    gpu.serial = nvml_text("nvmlDeviceGetSerial", device_);
    gpu.vbios = nvml_text("nvmlDeviceGetVbiosVersion", device_);
    // `displays` says whether a display is in use, because only then does it disturb the GPU. NVML's other
    // query, for the display mode, is deprecated.
    if (const auto active = read<nvmlEnableState_t>("nvmlDeviceGetDisplayActive")) {
      gpu.displays = *active == NVML_FEATURE_ENABLED ? 1 : 0;
    }
    gpu.persistence_mode = number_or(unknown_count, "nvmlDeviceGetPersistenceMode");
    gpu.virtualisation = virtualisation_name(number_or(unknown_count, "nvmlDeviceGetVirtualizationMode"));
    gpu.confidential = confidential_mode();
  }

  void read_clocks(GpuRecord& gpu) override {
    gpu.sm_clock_mhz = sensors().sm_clock_mhz;  // This also adds the present reasons to `throttle_reasons_`.
    gpu.memory_clock_mhz = number_or(unknown_count, "nvmlDeviceGetClockInfo", NVML_CLOCK_MEM);
    if (watch_) throttle_reasons_ |= watch_->slowdowns();
    gpu.throttle_reasons = throttle_names(throttle_reasons_);
  }

  Sensors sensors() override {
    // Older drivers have only the second name for this query.
    auto reasons = read<unsigned long long>("nvmlDeviceGetCurrentClocksEventReasons");
    if (!reasons) reasons = read<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons");
    throttle_reasons_ |= reasons.value_or(0);
    const double milliwatts = number_or(unknown_quantity, "nvmlDeviceGetPowerUsage");
    const Sensors now{
        .temperature_celsius = number_or(unknown_quantity, "nvmlDeviceGetTemperature", NVML_TEMPERATURE_GPU),
        .power_watts = milliwatts / 1e3,
        .sm_clock_mhz = number_or(unknown_count, "nvmlDeviceGetClockInfo", NVML_CLOCK_SM)};
    // An unknown value is NaN, which fmax ignores.
    highest_.temperature_celsius = std::fmax(highest_.temperature_celsius, now.temperature_celsius);
    highest_.power_watts = std::fmax(highest_.power_watts, now.power_watts);
    return now;
  }

  void watch_health() override { watch_.emplace(device_); }

  GpuHealth health() override {
    GpuHealth found = watch_ ? watch_->report() : GpuHealth{};
    found.temperature_celsius = highest_.temperature_celsius;
    found.power_watts = highest_.power_watts;
    return found;
  }

  HostLink host_link() const override {
    // This query fills nvmlC2cModeInfo_v1_t, which older headers lack. It is one unsigned, which is not 0 if
    // C2C is enabled.
    if (number_or(0, "nvmlDeviceGetC2cModeInfoV") != 0) return HostLink::c2c;
    return has_nvlink_to_processor() ? HostLink::nvlink : HostLink::pcie;
  }

  double c2c_bytes_per_second() const override { return read_c2c_rate(device_); }

  int supported_generation() const override { return number_or(0, "nvmlDeviceGetGpuMaxPcieLinkGeneration"); }

  PcieLink best_link_in_slot() const override {
    return {number_or(0, "nvmlDeviceGetMaxPcieLinkGeneration"),
            number_or(0, "nvmlDeviceGetMaxPcieLinkWidth")};
  }

  PcieLink trained_link() const override {
    return {number_or(0, "nvmlDeviceGetCurrPcieLinkGeneration"),
            number_or(0, "nvmlDeviceGetCurrPcieLinkWidth")};
  }

  std::int64_t replays() const override {
    return number_or<std::int64_t>(unknown_count, "nvmlDeviceGetPcieReplayCounter");
  }

  std::optional<std::vector<GpuProcess>> processes() const override {
    const auto compute = listed_pids("nvmlDeviceGetComputeRunningProcesses_v3");
    if (!compute) return std::nullopt;
    const auto clients =
        listed_pids("nvmlDeviceGetMPSComputeRunningProcesses_v3").value_or(std::vector<unsigned>{});
    // A client of MPS may be in both lists, and must count only once.
    std::vector<GpuProcess> found;
    for (const unsigned pid : *compute) {
      if (std::ranges::count(clients, pid) == 0)
        found.push_back({pid, program_of(pid), /*mps_client=*/false});
    }
    for (const unsigned pid : clients) found.push_back({pid, program_of(pid), /*mps_client=*/true});
    return found;
  }

  bool in_mig_mode() const override {
    unsigned current = 0;
    unsigned pending = 0;
    return call_nvml("nvmlDeviceGetMigMode", device_, &current, &pending) == NVML_SUCCESS &&
           current == NVML_DEVICE_MIG_ENABLE;
  }

 private:
  /// Calls an NVML function of the form f(device, selectors..., &value). Returns nothing if that fails.
  template <class Value, class... Selectors>
  std::optional<Value> read(const char* name, Selectors... selectors) const {
    Value value{};
    if (call_nvml(name, device_, selectors..., &value) != NVML_SUCCESS) return std::nullopt;
    return value;
  }

  /// Reads an unsigned number as `read` does, and converts it to the type of `fallback`. Returns `fallback`
  /// if the call fails.
  template <class Number, class... Selectors>
  Number number_or(Number fallback, const char* name, Selectors... selectors) const {
    const std::optional<unsigned> value = read<unsigned>(name, selectors...);
    return value ? static_cast<Number>(*value) : fallback;
  }

  /// Whether one of the GPU's NVLinks leads to an IBM POWER processor. Only P100 and V100 were ever joined
  /// that way, with at most six links. So GPUs after compute capability 7 are not asked.
  bool has_nvlink_to_processor() const {
    constexpr int last_major_with_power_nvlink = 7;
    constexpr unsigned links = 6;
    int major = 0;
    int minor = 0;
    call_nvml("nvmlDeviceGetCudaComputeCapability", device_, &major, &minor);
    if (major > last_major_with_power_nvlink) return false;
    for (unsigned link = 0; link < links; ++link) {
      if (read<nvmlIntNvLinkDeviceType_t>("nvmlDeviceGetNvLinkRemoteDeviceType", link) ==
          NVML_NVLINK_DEVICE_TYPE_IBMNPU) {
        return true;
      }
    }
    return false;
  }

  /// Returns the process ids that the NVML function `name` lists, or nothing if it fails. If the buffer is
  /// too small, NVML sets `count` to the size that it needs, and the call is repeated.
  std::optional<std::vector<unsigned>> listed_pids(const char* name) const {
    // More processes may start between two calls, so the buffer is larger than NVML last asked for.
    constexpr unsigned spare = 64;
    constexpr int attempts = 3;
    unsigned count = 0;
    std::vector<nvmlProcessInfo_t> infos;
    nvmlReturn_t status = NVML_ERROR_INSUFFICIENT_SIZE;
    for (int attempt = 0; attempt < attempts && status == NVML_ERROR_INSUFFICIENT_SIZE; ++attempt) {
      count += spare;
      infos.resize(count);
      status = call_nvml(name, device_, &count, infos.data());
    }
    if (status != NVML_SUCCESS) return std::nullopt;
    std::vector<unsigned> pids(std::min<std::size_t>(count, infos.size()));
    for (std::size_t index = 0; index < pids.size(); ++index) pids[index] = infos[index].pid;
    return pids;
  }

  nvmlDevice_t device_;
  std::optional<HealthWatch> watch_;
  Sensors highest_;
  unsigned long long throttle_reasons_ = 0;
};

/// Turns an error of NVML into a lookup without a GPU, which says what is wrong and whether the GPU is to
/// blame. The lookup is empty for success, and for an error that says nothing about the GPU, such as a lack
/// of permission.
NvmlLookup failed_lookup(nvmlReturn_t status) {
  switch (status) {
    case NVML_ERROR_GPU_IS_LOST:
      return {.failure = "it has fallen off the bus", .gpu_at_fault = true};
    case NVML_ERROR_RESET_REQUIRED:
      return {.failure = "it needs a reset", .gpu_at_fault = true};
    case NVML_ERROR_INSUFFICIENT_POWER:
      return {.failure = "its power cables are not properly attached", .gpu_at_fault = true};
    case NVML_ERROR_IRQ_ISSUE:
      return {.failure = "its interrupts do not arrive", .gpu_at_fault = true};
    case NVML_ERROR_UNKNOWN:
      return {.failure = "it gives an internal driver error", .gpu_at_fault = false};
    default:
      return {};
  }
}

}  // namespace

void preload_nvml() {
  started_nvml();  // Its first call starts NVML.
}

NvmlLookup look_up_in_nvml(const std::string& pci) {
  nvmlDevice_t device{};
  const nvmlReturn_t status = call_nvml("nvmlDeviceGetHandleByPciBusId_v2", pci.c_str(), &device);
  if (status != NVML_SUCCESS) return failed_lookup(status);
  // A GPU that was lost after NVML started may still get a handle, so it is probed with a harmless query.
  // Only an error that blames the GPU counts here, because some GPUs do not support the query.
  unsigned unused_width = 0;
  NvmlLookup probe = failed_lookup(call_nvml("nvmlDeviceGetMaxPcieLinkWidth", device, &unused_width));
  if (probe.gpu_at_fault) return probe;
  return {.gpu = std::make_unique<LibraryGpu>(device)};
}

}  // namespace linksurvey::hardware
