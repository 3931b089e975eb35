// What the stand-in takes NVML to do. Like the runtime's tests, these run on both.

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <nvml.h>

#include "gpus.hpp"
#include "linksurvey/backend/cuda/local_machine.hpp"
#include "runtime.hpp"

namespace linksurvey::cuda {
namespace {

class Nvml : public testing::Test {
 protected:
  void SetUp() override {
    const measure::Visibility visible = local_machine()->visible_gpus();
    if (visible.gpus.empty()) GTEST_SKIP() << visible.problem;
    gpu_ = visible.gpus[0];
    library_ = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (library_ == nullptr) GTEST_SKIP() << dlerror();
    ASSERT_EQ(call("nvmlDeviceGetHandleByPciBusId_v2", gpu_.pci.c_str(), &device_), NVML_SUCCESS);
  }

  template <class... Arguments>
  nvmlReturn_t call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<nvmlReturn_t (*)(Arguments...)>(dlsym(library_, name))(arguments...);
  }

  measure::VisibleGpu gpu_;
  void* library_ = nullptr;
  nvmlDevice_t device_{};
};

TEST_F(Nvml, KnowsAGpuByCudasAddressAndUuid) {
  std::array<char, NVML_DEVICE_UUID_V2_BUFFER_SIZE> uuid{};
  EXPECT_EQ(call("nvmlDeviceGetUUID", device_, uuid.data(), unsigned{uuid.size()}), NVML_SUCCESS);
  EXPECT_EQ(uuid.data(), gpu_.uuid);
  EXPECT_EQ(call("nvmlDeviceGetUUID", device_, uuid.data(), 4U), NVML_ERROR_INSUFFICIENT_SIZE);
  EXPECT_EQ(call("nvmlDeviceGetHandleByPciBusId_v2", "7777:77:17.0", &device_), NVML_ERROR_NOT_FOUND);
}

TEST_F(Nvml, ListsAProcessThatHasAContext) {
  const Stream stream = make_stream();
  unsigned count = 0;
  EXPECT_EQ(call("nvmlDeviceGetComputeRunningProcesses_v3", device_, &count, nullptr),
            NVML_ERROR_INSUFFICIENT_SIZE);
  EXPECT_GE(count, 1U);
}

TEST_F(Nvml, AHealthyGpuHasNoXidAndNoUncorrectedError) {
  nvmlEventSet_t events{};
  nvmlEventData_t event{};
  const unsigned long long xids = nvmlEventTypeXidCriticalError;
  ASSERT_EQ(call("nvmlEventSetCreate", &events), NVML_SUCCESS);
  const nvmlReturn_t registered = call("nvmlDeviceRegisterEvents", device_, xids, events);
  if (registered == NVML_ERROR_NOT_SUPPORTED) GTEST_SKIP() << "this GPU reports no Xid events";
  EXPECT_EQ(call("nvmlEventSetWait_v2", events, &event, 1U), NVML_ERROR_TIMEOUT);
  EXPECT_EQ(call("nvmlEventSetFree", events), NVML_SUCCESS);

  nvmlFieldValue_t errors{.fieldId = NVML_FI_DEV_ECC_DBE_VOL_TOTAL};
  ASSERT_EQ(call("nvmlDeviceGetFieldValues", device_, 1, &errors), NVML_SUCCESS);
  if (errors.nvmlReturn == NVML_ERROR_NOT_SUPPORTED) GTEST_SKIP() << "this GPU has no ECC";
  EXPECT_EQ(errors.valueType, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
  EXPECT_EQ(errors.value.ullVal, 0U);
}

}  // namespace
}  // namespace linksurvey::cuda
