#include "linksurvey/backend/host/memory_test.hpp"

#include <gmock/gmock.h>

#include <algorithm>

#include "linksurvey/hardware/bound_memory.hpp"
#include "linksurvey/measure/device.hpp"
#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/units.hpp"
#include "support/usable_node.hpp"

namespace linksurvey::host {
namespace {

class HostMemory : public testing::Test {
 protected:
  void SetUp() override {
    const std::optional<NumaNode> usable = usable_node(topology);
    if (!usable) GTEST_SKIP() << no_usable_node;
    node = *usable;
    numa = node.os_index;
  }

  static measure::Outcome run_window(MemoryTest& test, Variant variant) {
    const double opens_at = monotonic_seconds() + 0.003;
    test.start(variant, 1, opens_at);
    return test.finish(opens_at, opens_at + window_seconds);
  }

  void expect_unavailable(NumaId cpu_numa, NumaId memory_numa, std::uint64_t bytes, int spare_cores) const {
    EXPECT_THAT([&] { MemoryTest(topology, cpu_numa, memory_numa, bytes, spare_cores); },
                testing::Throws<measure::StepError>(
                    testing::Property(&measure::StepError::cause, Cause::unavailable)));
  }

  static constexpr double window_seconds = 0.01;
  hardware::Topology topology = hardware::Topology::of_this_machine();
  NumaNode node;
  NumaId numa{};
};

TEST_F(HostMemory, EveryCoreStreamsUntilAfterTheWindow) {
  MemoryTest test(topology, numa, numa, 21 * mib + 5);
  for (const Variant variant :
       {Variant::read, Variant::write, Variant::read, Variant::write_nt, Variant::read}) {
    const measure::Outcome outcome = run_window(test, variant);
    ASSERT_EQ(std::ssize(outcome.timelines), node.allowed_cores);
    for (const measure::Timeline& timeline : outcome.timelines) {
      ASSERT_FALSE(timeline.ends.empty());
      EXPECT_GT(timeline.unit_bytes, 0);
      EXPECT_GE(timeline.start, -0.003);
      EXPECT_LT(timeline.start, timeline.ends.front());
      EXPECT_TRUE(std::ranges::is_sorted(timeline.ends));
      EXPECT_GT(timeline.ends.back(), window_seconds);
    }
  }
}

TEST_F(HostMemory, LentMemoryIsUsedOnlyIfItIsLargeEnough) {
  const hardware::BoundMemory memory(topology, numa, 16 * mib);
  const std::span<std::byte> lent(memory.data(), memory.size());
  const auto is_untouched = [&] { return std::ranges::count(lent.first(mib), std::byte{0}) == mib; };
  const MemoryTest too_large(topology, numa, numa, 17 * mib, node.allowed_cores - 1, lent);
  EXPECT_TRUE(is_untouched());
  const MemoryTest fitting(topology, numa, numa, 16 * mib, node.allowed_cores - 1, lent);
  EXPECT_FALSE(is_untouched());
}

TEST_F(HostMemory, SpareCoresStayIdle) {
  MemoryTest test(topology, numa, numa, 1, node.allowed_cores - 1);
  EXPECT_EQ(run_window(test, Variant::write).timelines.size(), 1U);
}

TEST_F(HostMemory, ARoundThatWasNeverFinishedIsStopped) {
  MemoryTest test(topology, numa, numa, mib);
  test.start(Variant::write, 1, monotonic_seconds());
  EXPECT_EQ(std::ssize(run_window(test, Variant::read).timelines), node.allowed_cores);
  test.start(Variant::write_nt, 2, monotonic_seconds());
}

TEST_F(HostMemory, WhatTheAllocationLacksIsUnavailable) {
  expect_unavailable(NumaId{4000}, numa, mib, 0);
  expect_unavailable(numa, NumaId{4000}, mib, 0);
  expect_unavailable(numa, numa, 1024 * node.memory_bytes, 0);
  expect_unavailable(numa, numa, mib, node.allowed_cores);
}

}  // namespace
}  // namespace linksurvey::host
