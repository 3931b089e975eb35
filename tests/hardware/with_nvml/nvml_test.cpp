#include <gmock/gmock.h>
#include <unistd.h>

#include <numeric>

#include "hardware/fixture_tree.hpp"
#include "standin/nvml/fake_nvml.hpp"

namespace linksurvey::hardware {
namespace {

class WithNvml : public testing::Test {
 protected:
  WithNvml() {
    fake = {.pci = fixture_gpu};
    tree.add_healthy_gpu();
  }
  ~WithNvml() override { standin::fake_gpus().clear(); }

  GpuState state() const { return driver_view_of(fixture_gpu, tree.path()).state; }

  standin::FakeGpu& fake = standin::fake_gpus().emplace_back();
  FixtureTree tree;
};

TEST_F(WithNvml, ReadsInventoryBeforeAndClocksAfter) {
  fake.display = true;
  fake.replays = 4;
  Testimony read(tree, {.model = "from CUDA"});
  fake.replays = 4'000'000'000;
  fake.throttle_reasons = nvmlClocksThrottleReasonGpuIdle | nvmlClocksThrottleReasonSwPowerCap |
                          nvmlClocksThrottleReasonHwThermalSlowdown | 0x8000;
  read.read_after();
  const GpuRecord& gpu = read.gpu;
  EXPECT_THAT((std::vector{gpu.uuid, gpu.model, gpu.serial, gpu.vbios, gpu.throttle_reasons}),
              testing::ElementsAre("GPU-fake", "from CUDA", "1234", "96.00", "power-cap,hw-thermal,0x8000"));
  EXPECT_THAT((std::vector{gpu.displays, gpu.sm_clock_mhz, gpu.memory_clock_mhz}),
              testing::ElementsAre(1, 1980, 2619));
  EXPECT_EQ(gpu.replays_before, 4);
  EXPECT_EQ(gpu.replays_after, 4'000'000'000);
}

TEST_F(WithNvml, WhatItDoesNotSupportStaysUnknown) {
  fake.query_status = NVML_ERROR_NOT_SUPPORTED;
  Testimony read(tree);
  read.read_after();
  EXPECT_EQ(read.gpu.serial, "");
  EXPECT_EQ(read.gpu.supported, PcieLink{});
  EXPECT_THAT((std::vector<std::int64_t>{read.gpu.displays, read.gpu.sm_clock_mhz, read.gpu.replays_before,
                                         read.gpu.foreign_processes, read.gpu.health.xid_count,
                                         read.gpu.health.ecc_uncorrected, read.gpu.confidential}),
              testing::Each(unknown_count));
}

TEST_F(WithNvml, HealthHasTheEventsAndTheCountersRiseOfTheRunAlone) {
  fake.xids = {13};
  fake.fields = {{3, 5},    {4, 0},   {142, 2}, {143, 1}, {144, 1},
                 {169, 70}, {173, 9}, {174, 1}, {177, 2}, {179, 0}};
  Testimony read(tree);
  fake.xids = {13, 79, 48, 79};
  fake.fields[169] += 2;
  fake.fields[174] += 3;
  fake.fields[177] += 4;
  fake.fields[173] = 0;
  read.read_after();
  const GpuHealth& health = read.gpu.health;
  EXPECT_EQ(health.xids, "48,79");
  EXPECT_THAT(
      (std::vector<std::int64_t>{health.xid_count, health.ecc_corrected, health.ecc_uncorrected,
                                 health.remapped_rows, health.remap_pending, health.recoveries, health.naks}),
      testing::ElementsAre(3, 5, 0, 3, 1, 2, 7));
  // Not supported, reset during the run, only half supported, and no C2C.
  EXPECT_THAT(
      (std::vector{health.remap_failed, health.pcie_corrected, health.pcie_uncorrected, health.c2c_errors}),
      testing::Each(unknown_count));
}

TEST_F(WithNvml, C2cLinksAreAddedUp) {
  fake.fields = {{170, 10}, {171, 1}, {172, 44'712}, {231, 0}, {232, 1}};
  Testimony read(tree);
  fake.fields[231] = 2;
  read.read_after();
  EXPECT_EQ(read.gpu.health.c2c_links_up, 10);
  EXPECT_EQ(read.gpu.health.c2c_errors, 20);
  EXPECT_DOUBLE_EQ(read.gpu.health.c2c_bytes_per_second, 447.12e9);
}

TEST_F(WithNvml, HeatAndASlowdownUnderLoadAreKeptAfterTheyPass) {
  fake.virtualisation = NVML_GPU_VIRTUALIZATION_MODE_PASSTHROUGH;
  fake.confidential = true;
  Testimony read(tree);
  fake.temperature = 91;
  fake.throttle_reasons = nvmlClocksThrottleReasonHwThermalSlowdown;
  EXPECT_THAT(read.probe.sensors_now(), testing::FieldsAre(91, 120, 1980));
  fake.temperature = 50;
  fake.throttle_reasons = 0;
  read.read_after();
  EXPECT_EQ(read.gpu.health.temperature_celsius, 91);
  EXPECT_THAT(std::tie(read.gpu.throttle_reasons, read.gpu.virtualisation, read.gpu.confidential,
                       read.gpu.persistence_mode),
              testing::FieldsAre("hw-thermal", "passthrough", 1, 1));
}

TEST_F(WithNvml, StandsInForAbsentLinkFiles) {
  const Testimony read(tree);
  EXPECT_EQ(read.gpu.supported, (PcieLink{5, 16}));
  EXPECT_EQ(read.hops.at(0).upper_supported, PcieLink{});
  EXPECT_EQ(read.hops.at(0).idle, (PcieLink{1, 16}));
  fake.trained_generation = 5;
  EXPECT_THAT(read.probe.links_now(), testing::ElementsAre(PcieLink{5, 16}));
}

TEST_F(WithNvml, TheSlotDoesNotCapWhatTheGpuSupports) {
  fake.slot_generation = 4;
  fake.slot_width = 8;
  tree.set_link(fixture_gpu, "max", "16.0 GT/s PCIe", 16);
  const Testimony read(tree);
  EXPECT_EQ(read.gpu.supported, (PcieLink{5, 16}));
  EXPECT_EQ(read.hops.at(0).upper_supported, (PcieLink{4, 8}));
}

TEST_F(WithNvml, ItKnowsOfASlotsCapThatAnOldKernelHides) {
  const std::string port = "0000:16:02.0";
  const FixtureTree old;
  old.add_devices({port, fixture_gpu});
  old.write("proc/sys/kernel/osrelease", "5.14.0-427.el9\n");
  for (const std::string& end : {port, fixture_gpu}) old.set_link(end, "max", "32.0 GT/s PCIe", 16);
  fake.slot_generation = 3;
  const Hop own = Testimony(old).hops.at(0);
  EXPECT_EQ(own.upper_supported, (PcieLink{3, 16}));
  EXPECT_TRUE(own.generations_exact);
}

TEST_F(WithNvml, NvlinkIsTheHostLinkOnlyWhereItEndsAtTheProcessor) {
  fake.compute_major = 7;
  fake.nvlinks = {NVML_NVLINK_DEVICE_TYPE_GPU, NVML_NVLINK_DEVICE_TYPE_SWITCH};
  EXPECT_EQ(Testimony(tree).gpu.host_link, HostLink::pcie);
  fake.nvlinks.push_back(NVML_NVLINK_DEVICE_TYPE_IBMNPU);
  EXPECT_EQ(Testimony(tree).gpu.host_link, HostLink::nvlink);
  fake = {.pci = fixture_gpu, .c2c = true};
  EXPECT_EQ(Testimony(tree).gpu.host_link, HostLink::c2c);
}

// Linux gives out no process id this high, so none of these is the test's own.
constexpr unsigned host_pid = 5'000'000;

TEST_F(WithNvml, ServicesAndOwnRanksAreNotForeign) {
  fake.commands = {{host_pid, "/usr/lib/xorg/Xorg -auth /run/x"}, {host_pid + 1, "nvidia-cuda-mps-server"}};
  fake.compute_pids = {host_pid, host_pid + 1};
  Testimony read(tree);
  EXPECT_EQ(read.gpu.foreign_processes, 0);
  fake.compute_pids = {host_pid, host_pid + 1, host_pid + 2};
  fake.mps_pids = {host_pid + 2, host_pid + 3};
  read.read_after(2);
  EXPECT_EQ(read.gpu.foreign_processes, 0);
  EXPECT_EQ(read.gpu.foreign_process_names, "");
}

TEST_F(WithNvml, AProcessThatLeftIsRemembered) {
  fake.commands = {{host_pid, "/usr/bin/python3"}};
  fake.compute_pids = {host_pid};
  Testimony read(tree);
  fake.compute_pids = {host_pid + 1};
  read.read_after();
  EXPECT_EQ(read.gpu.foreign_processes, 1);
  EXPECT_EQ(read.gpu.foreign_process_names, "python3 (5000000)");
}

TEST_F(WithNvml, AProcessThatCameIsNamedWithoutTheRanks) {
  Testimony read(tree);
  fake.commands = {{host_pid, "gromacs"}, {host_pid + 1, program_invocation_name}};
  fake.compute_pids = {static_cast<unsigned>(getpid()), host_pid, host_pid + 1};
  read.read_after(2);
  EXPECT_EQ(read.gpu.foreign_processes, 1);
  EXPECT_EQ(read.gpu.foreign_process_names, "gromacs (5000000)");
}

TEST_F(WithNvml, InAContainerProcessesAreCounted) {
  Testimony read(tree);
  fake.compute_pids = {host_pid, host_pid + 1};
  read.read_after();
  EXPECT_EQ(read.gpu.foreign_process_names, "1 of unnamed (5000000), unnamed (5000001)");
  fake.compute_pids.resize(200);
  std::iota(fake.compute_pids.begin(), fake.compute_pids.end(), host_pid);
  read.read_after();
  EXPECT_EQ(read.gpu.foreign_processes, 199);
}

TEST_F(WithNvml, InAContainerAnMpsServerIsKnownByItsClients) {
  fake.compute_pids = {host_pid};
  Testimony read(tree);
  fake.mps_pids = {host_pid + 1};
  read.read_after();
  EXPECT_EQ(read.gpu.foreign_processes, 0);
  fake.mps_pids.push_back(host_pid + 2);
  read.read_after();
  EXPECT_EQ(read.gpu.foreign_processes, 1);
}

TEST_F(WithNvml, TellsHiddenFromMigFromMissing) {
  EXPECT_EQ(state(), GpuState::hidden);
  fake.mig = true;
  EXPECT_EQ(state(), GpuState::mig);
  fake.query_status = NVML_ERROR_GPU_IS_LOST;
  EXPECT_EQ(state(), GpuState::missing);
  for (const nvmlReturn_t status :
       {NVML_ERROR_NO_PERMISSION, NVML_ERROR_NOT_FOUND, NVML_ERROR_OPERATING_SYSTEM}) {
    fake.handle_status = status;
    EXPECT_EQ(state(), GpuState::hidden) << status;
  }
  for (const nvmlReturn_t status :
       {NVML_ERROR_GPU_IS_LOST, NVML_ERROR_INSUFFICIENT_POWER, NVML_ERROR_UNKNOWN}) {
    fake.handle_status = status;
    EXPECT_EQ(state(), GpuState::missing) << status;
  }
}

TEST_F(WithNvml, AnUnexplainedErrorOnAGpuThatIsNotOursIsNoFault) {
  fake.handle_status = NVML_ERROR_UNKNOWN;
  std::filesystem::remove(tree.path() / "dev/nvidia2");
  EXPECT_EQ(state(), GpuState::hidden);
}

}  // namespace
}  // namespace linksurvey::hardware
