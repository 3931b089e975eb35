#include "fake_nvml.hpp"

#include <cstring>
#include <type_traits>

linksurvey::hardware::FakeGpu& linksurvey::hardware::fake_gpu() {
  static FakeGpu gpu;
  return gpu;
}

namespace {

using linksurvey::hardware::fake_gpu;

bool started = false;

template <class Value>
nvmlReturn_t answer(Value* to, std::type_identity_t<Value> value) {
  if (fake_gpu().query_status == NVML_SUCCESS) *to = value;
  return fake_gpu().query_status;
}

nvmlReturn_t answer_text(char* to, unsigned room, const std::string& text) {
  if (text.size() >= room) return NVML_ERROR_INSUFFICIENT_SIZE;
  if (fake_gpu().query_status == NVML_SUCCESS) std::memcpy(to, text.c_str(), text.size() + 1);
  return fake_gpu().query_status;
}

nvmlReturn_t answer_pids(unsigned* count, nvmlProcessInfo_t* infos, const std::vector<unsigned>& pids) {
  const bool fits = *count >= pids.size();
  for (std::size_t index = 0; fits && index < pids.size(); ++index) infos[index].pid = pids[index];
  *count = pids.size();
  return fits ? fake_gpu().query_status : NVML_ERROR_INSUFFICIENT_SIZE;
}

}  // namespace

// NOLINTBEGIN(readability-*): the names are NVIDIA's.
extern "C" {

nvmlReturn_t nvmlInit_v2() {
  started = true;
  return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char* pci, nvmlDevice_t* device) {
  if (!started) return NVML_ERROR_UNINITIALIZED;
  *device = {};
  return pci == fake_gpu().pci ? fake_gpu().handle_status : NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t, char* to, unsigned room) {
  return answer_text(to, room, "GPU-fake");
}
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t, char* to, unsigned room) {
  return answer_text(to, room, "Fake 100");
}
nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t, char* to, unsigned room) {
  return answer_text(to, room, "1234");
}
nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t, char* to, unsigned room) {
  return answer_text(to, room, "96.00");
}
nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t, nvmlEnableState_t* to) {
  return answer(to, fake_gpu().display ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED);
}
nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t, nvmlClockType_t clock, unsigned* to) {
  return answer(to, clock == NVML_CLOCK_SM ? 1980 : clock == NVML_CLOCK_MEM ? 2619 : 1);
}
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t, unsigned long long* to) {
  return answer(to, fake_gpu().throttle_reasons);
}
nvmlReturn_t nvmlDeviceGetGpuMaxPcieLinkGeneration(nvmlDevice_t, unsigned* to) {
  return answer(to, fake_gpu().own_generation);
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t, unsigned* to) {
  return answer(to, fake_gpu().slot_generation);
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t, unsigned* to) {
  return answer(to, fake_gpu().slot_width);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t, unsigned* to) {
  return answer(to, fake_gpu().trained_generation);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t, unsigned* to) {
  return answer(to, fake_gpu().slot_width);
}
nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t, unsigned* to) {
  return answer(to, fake_gpu().replays);
}
nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t, unsigned* current, unsigned* pending) {
  *pending = NVML_DEVICE_MIG_ENABLE;
  return answer(current, fake_gpu().mig ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE);
}
nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t, int* major, int* minor) {
  *minor = 0;
  return answer(major, fake_gpu().compute_major);
}
nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t, unsigned link, nvmlIntNvLinkDeviceType_t* to) {
  return link < fake_gpu().nvlinks.size() ? answer(to, fake_gpu().nvlinks[link]) : NVML_ERROR_NOT_SUPPORTED;
}
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t, unsigned* count,
                                                     nvmlProcessInfo_t* infos) {
  return answer_pids(count, infos, fake_gpu().compute_pids);
}
nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t, unsigned* count,
                                                        nvmlProcessInfo_t* infos) {
  return answer_pids(count, infos, fake_gpu().mps_pids);
}
nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char* to, unsigned room) {
  return fake_gpu().commands.contains(pid) ? answer_text(to, room, fake_gpu().commands[pid])
                                           : NVML_ERROR_NOT_FOUND;
}

// Older headers lack this function's type, so it is exported under its name without being declared by it.
nvmlReturn_t fake_c2c_mode(nvmlDevice_t, unsigned* enabled) __asm__("nvmlDeviceGetC2cModeInfoV");
nvmlReturn_t fake_c2c_mode(nvmlDevice_t, unsigned* enabled) {
  return answer(enabled, fake_gpu().c2c ? 1 : 0);
}
}
// NOLINTEND(readability-*)
