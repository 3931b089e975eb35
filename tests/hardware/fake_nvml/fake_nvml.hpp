#pragma once

#include <nvml.h>

#include <map>
#include <string>
#include <vector>

namespace linksurvey::hardware {

/// The one GPU of the fake libnvidia-ml. Like an older driver, it lacks the ClocksEventReasons function.
struct FakeGpu {
  std::string pci;  ///< Empty: NVML lists none
  nvmlReturn_t handle_status = NVML_SUCCESS;
  nvmlReturn_t query_status = NVML_SUCCESS;
  unsigned own_generation = 5;
  unsigned slot_generation = 5;
  unsigned slot_width = 16;
  unsigned trained_generation = 1;
  unsigned replays = 0;
  unsigned long long throttle_reasons = 0;
  bool display = false;
  bool mig = false;
  bool c2c = false;
  int compute_major = 9;
  std::vector<nvmlIntNvLinkDeviceType_t> nvlinks;
  std::vector<unsigned> compute_pids;
  std::vector<unsigned> mps_pids;
  std::map<unsigned, std::string> commands;
};

FakeGpu& fake_gpu();

}  // namespace linksurvey::hardware
