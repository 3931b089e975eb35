// One suite that both devices pass. No rate is asserted: speed belongs to the benchmarks.

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "linksurvey/backend/cuda/local_machine.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/measure/locality.hpp"
#include "linksurvey/measure/plan.hpp"
#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/units.hpp"
#include "support/scratch.hpp"

namespace linksurvey::cuda {
namespace {

class DeviceContract : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "simulated") {
      cluster_.emplace(scratch_.write("node.toml", "[[nodes]]\nnames = \"n1\"\ngpus = 2\n"));
      machine_ = cluster_->machine("n1", sim::SimMode::recorded);
    } else {
      machine_ = local_machine();
    }
    const measure::Visibility visible = machine_->visible_gpus();
    if (visible.gpus.empty()) GTEST_SKIP() << visible.problem;
    std::vector<GpuRecord> gpus{{GpuPosition{0}, visible.gpus[0].pci, visible.gpus[0].uuid}};
    measure::place_gpus(machine_->inventory().layout, gpus);
    device_ = machine_->attach(visible.gpus[0]);
    evidence_ = device_->inspect(gpus[0]);
  }

  measure::Outcome run_round(TestKind test, Variant variant, Direction direction, std::uint64_t size,
                             int chunks = 1) {
    const NumaId numa = evidence_.gpu.near_numa;
    const measure::Load load{GpuPosition{0},
                             evidence_.gpu.pci,
                             numa,
                             numa,
                             size,
                             chunks,
                             variant == Variant::transfers ? 0 : 1e-3};
    const measure::Round round{++serial_, test,  variant, Scope::solo, Placement::near, direction,
                               12 * mib,  0.002, 0.02,    4,           {load},          heat_};
    device_->prepare(round, load);
    return device_->run(round, load, monotonic_seconds() + 0.01);
  }

  /// The device has verified the data by now, or it would have thrown.
  void expect_timelines(TestKind test, Variant variant, Direction direction, std::uint64_t size,
                        int chunks = 1) {
    SCOPED_TRACE(testing::Message() << name_of(test) << " " << name_of(variant) << " " << name_of(direction)
                                    << " " << size);
    std::set<Direction> seen;
    for (const measure::Timeline& timeline : run_round(test, variant, direction, size, chunks).timelines) {
      seen.insert(timeline.direction);
      EXPECT_GT(timeline.unit_bytes, 0);
      ASSERT_FALSE(timeline.ends.empty());
      EXPECT_LT(timeline.start, timeline.ends.front());
      EXPECT_TRUE(std::ranges::is_sorted(timeline.ends));
    }
    EXPECT_THAT(seen,
                testing::UnorderedElementsAreArray(row_directions({.test = test, .direction = direction})));
  }

  Scratch scratch_;
  std::optional<sim::SimulatedCluster> cluster_;
  std::unique_ptr<measure::Machine> machine_;
  std::unique_ptr<measure::Device> device_;
  measure::GpuEvidence evidence_;
  std::uint32_t serial_ = 0;
  bool heat_ = false;
};

TEST_P(DeviceContract, DescribesItsGpuBeforeAndAfter) {
  EXPECT_THAT(evidence_.gpu.uuid, testing::MatchesRegex("GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"));
  EXPECT_NE(evidence_.gpu.model, "");
  EXPECT_GT(evidence_.gpu.memory_bytes, 0U);
  EXPECT_GE(evidence_.gpu.copy_engines, 1);
  EXPECT_EQ(run_round(TestKind::copy, Variant::none, Direction::h2d, 4 * mib).links.size(),
            evidence_.hops.size());
  const measure::GpuEvidence after = device_->inspect_again(evidence_, 1);
  EXPECT_EQ(after.gpu.uuid, evidence_.gpu.uuid);
  EXPECT_GE(after.gpu.replays_after, after.gpu.replays_before);
}

TEST_P(DeviceContract, TellsOfItsHealth) {
  const Sensors sensors = run_round(TestKind::soak, Variant::none, Direction::none, 4 * mib).sensors;
  const GpuHealth health = device_->inspect_again(evidence_, 1).gpu.health;
  if (evidence_.gpu.foreign_processes == unknown_count) GTEST_SKIP() << "there is no NVML";
  EXPECT_THAT(sensors.temperature_celsius,
              testing::AllOf(testing::Gt(0), testing::Le(health.temperature_celsius)));
  EXPECT_THAT(sensors.power_watts, testing::AllOf(testing::Gt(1), testing::Lt(2000)));
  EXPECT_EQ(health.xid_count, 0);
}

TEST_P(DeviceContract, MovesDataEachWayByEveryMeans) {
  for (const TestKind test :
       {TestKind::copy, TestKind::kernel_copy, TestKind::pageable, TestKind::loaded_copy}) {
    for (const Direction direction : {Direction::h2d, Direction::d2h, Direction::h2d}) {
      expect_timelines(test, Variant::none, direction, 4 * mib);
    }
  }
  expect_timelines(TestKind::duplex, Variant::none, Direction::none, 4 * mib);
  expect_timelines(TestKind::kernel_duplex, Variant::none, Direction::none, mib);
}

TEST_P(DeviceContract, ChasesPointersFromTheGpuAndFromACoreAndCopiesAfterwards) {
  for (const Variant variant : {Variant::none, Variant::core, Variant::none}) {
    expect_timelines(TestKind::latency, variant, Direction::none, 2 * mib);
    expect_timelines(TestKind::duplex, Variant::none, Direction::none, 4 * mib);
  }
}

TEST_P(DeviceContract, ComputesBesideASoak) {
  heat_ = true;
  for (int round = 0; round < 2; ++round)
    expect_timelines(TestKind::soak, Variant::none, Direction::none, 4 * mib);
}

TEST_P(DeviceContract, SweepsFromOneByteToTheWholeBufferAndCopiesAfterwards) {
  for (const Direction direction : {Direction::h2d, Direction::d2h}) {
    for (const std::uint64_t size : {std::uint64_t{1}, 4 * kib, 24 * mib})
      expect_timelines(TestKind::sweep, Variant::none, direction, size);
  }
  expect_timelines(TestKind::duplex, Variant::none, Direction::none, 4 * mib);
}

TEST_P(DeviceContract, RunsEveryPipeline) {
  expect_timelines(TestKind::pipeline, Variant::transfers, Direction::none, 4 * mib);
  expect_timelines(TestKind::pipeline, Variant::serial, Direction::none, 4 * mib);
  expect_timelines(TestKind::pipeline, Variant::streams, Direction::none, 4 * mib, 16);
  expect_timelines(TestKind::pipeline, Variant::staged, Direction::none, 4 * mib, 16);
  EXPECT_GT(run_round(TestKind::pipeline, Variant::staged, Direction::none, 4 * mib, 16).kernel_seconds, 0);
}

TEST_P(DeviceContract, CopiesInsideTheGpuAndStreamsHostMemory) {
  for (const Variant variant : {Variant::memcpy, Variant::kernel, Variant::float3}) {
    expect_timelines(TestKind::device_copy, variant, Direction::d2d, 12 * mib);
  }
  for (const Variant variant : {Variant::read, Variant::write, Variant::write_nt}) {
    expect_timelines(TestKind::host_memory, variant, Direction::none, 256 * mib);
  }
}

TEST_P(DeviceContract, CopiesAfterTheHostMemoryTestHasUsedItsBuffer) {
  expect_timelines(TestKind::duplex, Variant::none, Direction::none, 4 * mib);
  expect_timelines(TestKind::host_memory, Variant::write, Direction::none, 24 * mib);
  expect_timelines(TestKind::duplex, Variant::none, Direction::none, 4 * mib);
}

INSTANTIATE_TEST_SUITE_P(Devices, DeviceContract, testing::Values("simulated", "real"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace linksurvey::cuda
