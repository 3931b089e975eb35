#include <gmock/gmock.h>
#include <sys/stat.h>

#include "fixture_tree.hpp"

namespace linksurvey::hardware {
namespace {

class DriverViewTest : public testing::Test {
 protected:
  DriverViewTest() { tree.add_healthy_gpu(); }

  void remove(const std::string& name) const { std::filesystem::remove_all(tree.path() / name); }

  void expect(GpuState state, const std::string& reason, bool withheld = false) const {
    EXPECT_THAT(driver_view_of(fixture_gpu, tree.path()),
                testing::FieldsAre(state, testing::HasSubstr(reason), withheld));
  }

  FixtureTree tree;
};

TEST_F(DriverViewTest, AWorkingGpuIsOnlyHidden) { expect(GpuState::hidden, "the driver has it"); }

TEST_F(DriverViewTest, CudaVisibleDevicesIsOnlySuspected) {
  setenv("CUDA_VISIBLE_DEVICES", "0", 1);
  expect(GpuState::hidden, "perhaps because CUDA_VISIBLE_DEVICES is set");
  unsetenv("CUDA_VISIBLE_DEVICES");
}

TEST_F(DriverViewTest, ADeviceFileThatIsAbsentOrWillNotOpenHidesIt) {
  remove("dev/nvidia2");
  expect(GpuState::hidden, "its device file cannot be opened (/dev/nvidia2");
  // Root may open any file, but not a folder.
  std::filesystem::create_directory(tree.path() / "dev/nvidia2");
  expect(GpuState::hidden, "its device file cannot be opened (/dev/nvidia2");
}

TEST_F(DriverViewTest, ADeviceFileWithNothingBehindItIsMissing) {
  // Opening a socket's file gives ENXIO.
  remove("dev/nvidia2");
  ASSERT_EQ(mknod((tree.path() / "dev/nvidia2").c_str(), S_IFSOCK | S_IRWXU, 0), 0);
  expect(GpuState::missing, "failed to initialise");
}

TEST_F(DriverViewTest, AbsenceFromTheDriversListCountsOnlyWhereTheListIsWhole) {
  remove("proc/driver/nvidia/gpus/" + fixture_gpu);
  expect(GpuState::missing, "does not list it");
  tree.write("proc/self/mountinfo", "90 80 0:5 / /proc/driver/nvidia rw,nosuid - tmpfs tmpfs rw\n");
  expect(GpuState::hidden, "container");
  remove("proc");
  expect(GpuState::hidden, "container");
  remove("sys");
  expect(GpuState::hidden, "container");
}

TEST_F(DriverViewTest, WithoutTheNvidiaDriverItIsMissing) {
  remove("sys/bus/pci/devices/" + fixture_gpu + "/driver");
  expect(GpuState::missing, "no driver");
  tree.bind_gpu_to("nouveau");
  expect(GpuState::missing, "nouveau");
}

TEST_F(DriverViewTest, HeldForAVirtualMachineItIsOnlyHidden) {
  for (const std::string driver : {"vfio-pci", "nvgrace_gpu_vfio_pci", "pci-stub", "pciback"}) {
    remove("sys/bus/pci/devices/" + fixture_gpu + "/driver");
    tree.bind_gpu_to(driver);
    expect(GpuState::hidden, driver, true);
  }
}

TEST_F(DriverViewTest, OffTheBusItIsMissingThoughTheAllocationHidesIt) {
  remove("dev/nvidia2");
  tree.set(fixture_gpu, "config", "\xff\xff\xff\xff");
  expect(GpuState::missing, "fallen off the bus");
  tree.add_devices({"0000:16:00.0"});
  remove("sys/bus/pci/devices/" + fixture_gpu);
  expect(GpuState::missing, "no longer on the PCI bus");
}

TEST_F(DriverViewTest, AnExcludedGpuIsMissing) {
  tree.set_in_driver("information", "Device Minor: \t 2\nGPU Excluded:\t Yes\n");
  expect(GpuState::missing, "exclude");
}

}  // namespace
}  // namespace linksurvey::hardware
