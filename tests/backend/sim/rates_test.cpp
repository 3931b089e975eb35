#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "bench.hpp"

namespace linksurvey::sim {
namespace {

constexpr double exactly = 1e-6;

double solo(const Bench& bench, TestKind test, Direction direction, int gpu = 0) {
  return bench.rate(bench.round(test, direction, {gpu}), direction);
}

/// Of a pass of 1 GB beside a kernel of 20 ms.
double pass_milliseconds(const Bench& bench, Variant variant) {
  measure::Round round = bench.round(TestKind::pipeline, Direction::none, {0});
  round.variant = variant;
  round.loads[0].size_bytes = 1'000'000'000;
  round.loads[0].kernel_seconds = 0.02;
  round.loads[0].chunks = 64;
  return 1000 / bench.rate(round);
}

TEST(Rates, DefaultsFollowTheTrainedLink) {
  const Bench bench("link = 'gen4x16'\nslot = 'gen4x8'");
  const double copy = 0.85 * 16 * 128 / 130;
  EXPECT_NEAR(bench.upload({0}), copy, exactly);
  EXPECT_NEAR(bench.upload({0}, Placement::far), 0.9 * copy, exactly);
  EXPECT_NEAR(bench.upload({0, 1, 2, 3, 4, 5, 6, 7}), copy, exactly);
  EXPECT_NEAR(solo(bench, TestKind::duplex, Direction::d2h), 0.9 * copy, exactly);
  EXPECT_NEAR(solo(bench, TestKind::soak, Direction::h2d), 0.9 * copy, exactly);
  EXPECT_NEAR(solo(bench, TestKind::kernel_copy, Direction::h2d), 0.93 * copy, exactly);
  EXPECT_LT(solo(bench, TestKind::pageable, Direction::h2d), 0.5 * copy);
}

TEST(Rates, GpusOnOneUplinkSplitItAndOthersDoNot) {
  const Bench bench("copy = [20, 24]\ngpus_per_uplink = 2\nhidden_uplinks = [[4, 7]]");
  EXPECT_NEAR(bench.upload({0, 1}), 12, exactly);
  EXPECT_NEAR(bench.upload({1, 2}), 20, exactly);
  EXPECT_NEAR(bench.upload({4, 7}), 12, exactly);
  EXPECT_NEAR(bench.rate(bench.round(TestKind::duplex, Direction::none, {0, 1}), Direction::d2h), 12,
              exactly);
}

TEST(Rates, TwoRanksOnOneGpuSplitItsLink) {
  EXPECT_NEAR(Bench("copy = 50\nuplink = 200").upload({3, 3}), 25, exactly);
}

TEST(Rates, SocketLinkHasADirectionAndMemoryHasNone) {
  const Bench linked("copy = 50\nsocket_link = 60");
  EXPECT_NEAR(linked.upload({0, 1, 2, 3, 4, 5, 6, 7}, Placement::far), 15, exactly);
  EXPECT_NEAR(linked.upload({0, 1, 2, 3}), 50, exactly);
  const Bench starved("copy = 50\nmemory = 160");
  EXPECT_NEAR(starved.rate(starved.round(TestKind::duplex, Direction::none, {0, 1, 2, 3, 4}), Direction::h2d),
              20, exactly);
  EXPECT_NEAR(solo(starved, TestKind::host_memory, Direction::none), 160, exactly);
}

TEST(Rates, ALinkFaultScalesOneGpuAndItsPartnerTakesTheRest) {
  const Bench bench("link = 'gen4x16'\ncopy = 24\ngpus_per_uplink = 2" +
                    fault_table("link", "gpus = [2]\nlink = 'gen4x4'"));
  EXPECT_NEAR(bench.upload({2}), 6, exactly);
  EXPECT_NEAR(bench.upload({3}), 24, exactly);
  EXPECT_NEAR(bench.upload({3, 2}), 18, exactly);
}

TEST(Rates, ScaleKeepsToItsTestsAndDirection) {
  const Bench healthy("copy = 40");
  const Bench all("copy = 40" + fault_table("scale", "factor = 0.5"));
  const Bench some("copy = 40" + fault_table("scale", "factor = 0.5\ntests = ['duplex']\ndirection = 'd2h'"));
  const Bench inside(fault_table("scale", "factor = 0.001\ntests = ['device-copy']"));
  const double device_copy = solo(healthy, TestKind::device_copy, Direction::d2d);
  EXPECT_NEAR(device_copy * gigabyte / healthy.evidence(0).gpu.memory_peak_bytes_per_second, 0.42, 0.01);
  EXPECT_NEAR(all.upload({0}), 20, exactly);
  EXPECT_NEAR(solo(all, TestKind::device_copy, Direction::d2d), device_copy, exactly);
  EXPECT_NEAR(solo(inside, TestKind::device_copy, Direction::d2d), device_copy / 1000, exactly);
  EXPECT_NEAR(solo(some, TestKind::duplex, Direction::d2h), 18, exactly);
  EXPECT_NEAR(solo(some, TestKind::duplex, Direction::h2d), 36, exactly);
  EXPECT_NEAR(solo(some, TestKind::copy, Direction::d2h), 40, exactly);
}

TEST(Rates, AnUplinkIsScaledOnceForAllGpusUnderIt) {
  const Bench bench("copy = 40\ngpus_per_uplink = 2\nhidden_uplinks = [[4, 6]]" +
                    fault_table("uplink", "gpus = [0, 1, 4]\nfactor = 0.5"));
  EXPECT_NEAR(bench.upload({1}), 20, exactly);
  EXPECT_NEAR(bench.upload({2}), 40, exactly);
  EXPECT_NEAR(bench.upload({6}), 20, exactly);
}

TEST(Rates, AStarvedSocketIsFineAloneAndSlowTogether) {
  const Bench bench("copy = 50\nmemory = 300" + fault_table("memory", "socket = 1\nfactor = 0.4"));
  EXPECT_NEAR(bench.upload({4}), 50, exactly);
  EXPECT_NEAR(bench.upload({4, 5, 6, 7}), 30, exactly);
  EXPECT_NEAR(bench.upload({0, 1, 2, 3}), 50, exactly);
  EXPECT_NEAR(solo(bench, TestKind::host_memory, Direction::none, 4), 120, exactly);
}

TEST(Rates, ASocketLinkFaultTouchesOnlyFarFigures) {
  const Bench bench("copy = 50\nsocket_link = 100" + fault_table("socket-link", "factor = 0.5"));
  EXPECT_NEAR(bench.upload({0}), 50, exactly);
  EXPECT_NEAR(bench.upload({0}, Placement::far), 22.5, exactly);
  EXPECT_NEAR(bench.upload({0, 1, 2, 3}, Placement::far), 12.5, exactly);
}

TEST(Rates, SwappedLocalityMakesFarTheFaster) {
  const Bench bench("copy = 50\nfar = 0.5" + fault_table("swapped-locality", "gpus = [1]"));
  EXPECT_NEAR(bench.upload({1}), 25, exactly);
  EXPECT_NEAR(bench.upload({1}, Placement::far), 50, exactly);
  EXPECT_NEAR(bench.upload({0}), 50, exactly);
}

TEST(Rates, ASweepHasALatencyAndAPeak) {
  const Bench bench("copy = 50");
  measure::Round round = bench.round(TestKind::sweep, Direction::h2d, {0});
  round.loads[0].size_bytes = gib;
  EXPECT_NEAR(bench.rate(round), 50, 0.05);
  round.loads[0].size_bytes = 1;
  EXPECT_NEAR(1 / (bench.rate(round) * gigabyte), 3e-6, 1e-6);
}

TEST(Pipeline, OverlapsUnlessTheFaultSaysOtherwise) {
  const std::string rates = "copy = 50\nduplex = [20, 40]";
  const Bench healthy(rates);
  const double transfers = 25 + 10;  // Half of the upload is left when the download ends
  EXPECT_NEAR(pass_milliseconds(healthy, Variant::transfers), transfers, exactly);
  EXPECT_NEAR(pass_milliseconds(healthy, Variant::serial), 60, exactly);
  EXPECT_NEAR(transfers / pass_milliseconds(healthy, Variant::streams), 0.96, 0.02);
  EXPECT_LT(pass_milliseconds(healthy, Variant::staged), pass_milliseconds(healthy, Variant::streams));

  const Bench in_series(rates + fault_table("no-overlap"));
  EXPECT_NEAR(pass_milliseconds(in_series, Variant::transfers), transfers, exactly);
  EXPECT_NEAR(pass_milliseconds(in_series, Variant::streams), 60, exactly);
  EXPECT_NEAR(pass_milliseconds(in_series, Variant::staged), 60, exactly);
}

TEST(Pipeline, FollowsAFaultOnDuplex) {
  const Bench bench("copy = 50\nduplex = 40" + fault_table("scale", "factor = 0.5\ntests = 'duplex'"));
  EXPECT_NEAR(pass_milliseconds(bench, Variant::transfers), 50, exactly);
}

TEST(Pipeline, AnotherProcessSlowsItAndLeavesCopiesAlone) {
  const Bench bench("copy = 50\nduplex = 40" + fault_table("busy"));
  EXPECT_NEAR(25 / pass_milliseconds(bench, Variant::streams), 0.18, exactly);
  EXPECT_NEAR(bench.upload({0}), 50, exactly);
}

TEST(Timelines, CoverTheWindowAndStayShort) {
  const Bench bench("", "noise = 0.015");
  const measure::Round round = bench.round(TestKind::duplex, Direction::none, {0});
  const measure::Outcome outcome = bench.run(round);
  ASSERT_EQ(outcome.timelines.size(), 2U);
  for (const measure::Timeline& timeline : outcome.timelines) {
    EXPECT_EQ(timeline.start, -round.lead_seconds);
    EXPECT_GT(timeline.ends.back(), round.window_seconds);
    EXPECT_TRUE(std::ranges::is_sorted(timeline.ends));
    EXPECT_LT(timeline.ends.size(), 40U);
  }
}

TEST(Timelines, FlappingSlowsItsShareOfSlices) {
  const Bench bench("copy = 50" + fault_table("flapping", "factor = 0.4\nshare = 0.3"));
  measure::Round round = bench.round(TestKind::copy, Direction::h2d, {0});
  int slow = 0;
  for (round.serial = 1; round.serial <= 100; ++round.serial) {
    for (const double rate : bench.slices(round, Direction::h2d)) {
      ASSERT_NEAR(rate, rate < 35 ? 20 : 50, 0.01);
      slow += rate < 35 ? 1 : 0;
    }
  }
  EXPECT_NEAR(slow / 800.0, 0.3, 0.02);
}

TEST(Timelines, AFlappingGpuLeavesTheNicOnItsUplinkSteady) {
  const Bench bench("gpus = 2\ngpus_per_uplink = 2\ncopy = 50\nuplink = 100\nnic = 20" +
                    fault_table("flapping", "gpus = [0]\nfactor = 0.5\nshare = 0.5"));
  measure::Round round = bench.round(TestKind::beside, Direction::h2d, {1});
  round.loads.push_back({.pci = bench.layout().neighbours.at(0).pci, .maker = measure::Maker::nic});
  const auto contenders = bench.machine().inventory().open_contenders(measure::Settings{});
  const measure::Outcome nic = contenders->finish(round, measure::LoadWaiter{}).at(0);
  for (const Sample sample :
       measure::cut_samples(nic.timelines, Direction::none, {0, round.window_seconds}, round.samples)) {
    EXPECT_NEAR(sample.bytes / sample.seconds / gigabyte, 20, exactly);
  }
}

TEST(Noise, HasItsDeviationAlsoWhereACapacitySetsTheFigure) {
  const Bench bench("copy = 50\ngpus = 64\ngpus_per_uplink = 2", "seed = 3\nnoise = 0.01");
  double alone = 0;
  double shared = 0;
  for (int gpu = 0; gpu < 64; ++gpu) {
    alone += std::pow(bench.upload({gpu}) / 50 - 1, 2) / 64;
    shared += std::pow(bench.upload({gpu, gpu ^ 1}) / 25 - 1, 2) / 64;
  }
  EXPECT_NEAR(std::sqrt(alone), 0.01, 0.003);
  EXPECT_NEAR(std::sqrt(shared), 0.01, 0.003);
}

TEST(Noise, DependsOnTheSeedAndNotOnThePlatform) {
  EXPECT_NEAR(Bench("copy = 50", "seed = 1\nnoise = 0.01").upload({0}), 50.5400213723, 1e-9);
  EXPECT_NE(Bench("copy = 50", "seed = 1\nnoise = 0.01").upload({0}),
            Bench("copy = 50", "seed = 2\nnoise = 0.01").upload({0}));
}

}  // namespace
}  // namespace linksurvey::sim
