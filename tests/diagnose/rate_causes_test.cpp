#include <gmock/gmock.h>

#include "verdicts.hpp"

namespace linksurvey::diagnose {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void slow_down_samples(NodeResult& run, int slow_of_eight, double spread, const RowFilter& wanted) {
  for (Measurement& row : run.measurements) {
    if (row.gpu != 1 || row.scope != Scope::solo || !wanted(row)) continue;
    row.slow_samples = slow_of_eight;
    row.spread = spread;
  }
}

bool is_overlapped(const Measurement& row) {
  return row.variant == Variant::streams || row.variant == Variant::staged;
}

TEST(LocalityWrong, NeedsFarToWinClearly) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {1}, 1.02 / 0.8, rows_of(Placement::far));
  EXPECT_THAT(troubles_of(runs), IsEmpty());
  scale_rows(runs[0], {1}, 0.5,
             [](const Measurement& row) { return row.placement == Placement::near && over_host_link(row); });
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail locality-wrong GPU 1"));
}

TEST(Unstable, OneRestlessTestIsNormal) {
  auto runs = healthy_runs(1);
  slow_down_samples(runs[0], 3, 0.3, rows_of(TestKind::duplex));
  slow_down_samples(runs[0], 4, 0.5, rows_of(TestKind::pageable));
  EXPECT_THAT(troubles_of(runs), IsEmpty());
}

TEST(Unstable, WarnsUnlessItIsGross) {
  auto runs = healthy_runs(1);
  slow_down_samples(runs[0], 1, 0.12, over_host_link);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 warn unstable GPU 1"));
  slow_down_samples(runs[0], 3, 0.5, over_host_link);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail unstable GPU 1"));
}

TEST(Unstable, CallsALinkCleanOnlyIfItsReplaysWereRead) {
  const auto seen_with = [](std::int64_t replays) {
    auto runs = healthy_runs(1);
    slow_down_samples(runs[0], 3, 0.5, over_host_link);
    GpuRecord& gpu = runs[0].gpus[1];
    gpu.health.recoveries = 0;
    gpu.replays_before = gpu.replays_after = replays;
    return verdict_of(runs).nodes.front().findings.front().seen;
  };
  EXPECT_THAT(seen_with(0), testing::HasSubstr("had no replays"));
  EXPECT_THAT(seen_with(unknown_count), testing::Not(testing::HasSubstr("had no replays")));
}

TEST(Unstable, AccountsForSlowCopiesOnlyWhereItIsGross) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {1}, 0.5);
  slow_down_samples(runs[0], 6, 0.4, over_host_link);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail unstable GPU 1"));
  slow_down_samples(runs[0], 1, 0.12, over_host_link);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail slow-link GPU 1", "n1 warn unstable GPU 1"));
}

TEST(SlowLink, IsACopyUnderTheFloorOfAPcieLink) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {2}, 0.66 * 31.5 / 26);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail outlier GPU 2"));
  scale_rows(runs[0], {2}, 0.97);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail slow-link GPU 2"));
}

TEST(UplinkSlow, NeedsItsGpusToGainNothingTogether) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {2, 3}, 0.5,
             [](const Measurement& row) { return row.scope == Scope::solo && over_host_link(row); });
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail slow-link GPU 2", "n1 fail slow-link GPU 3"));
  scale_rows(runs[0], {2, 3}, 0.5, [](const Measurement& row) { return row.scope != Scope::solo; });
  const Verdict verdict = verdict_of(runs);
  EXPECT_THAT(troubles_of(verdict), ElementsAre("n1 fail uplink-slow GPUs 2,3"));
  EXPECT_EQ(verdict.nodes[0].findings[0].hop->lower_pci, "0000:21:00.0");
}

TEST(DuplexCollapse, JudgesTheSumOfBothDirections) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {0}, 0.1, [](const Measurement& row) {
    return row.test == TestKind::duplex && row.direction == Direction::h2d;
  });
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 warn outlier GPU 0"));
  scale_rows(runs[0], {0}, 0.6, rows_of(TestKind::duplex));
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 incomplete unconfirmed GPU 0"));
  EXPECT_THAT(troubles_of(repeated(runs)), ElementsAre("n1 fail duplex-collapse GPU 0"));
}

TEST(NoOverlap, NamesADisplayAndNeedsAPromisingBound) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {3}, 0.4, is_overlapped);
  runs[0].gpus[3].displays = 1;
  const Verdict verdict = verdict_of(runs);
  ASSERT_THAT(troubles_of(verdict), ElementsAre("n1 fail no-overlap GPU 3"));
  EXPECT_THAT(verdict.nodes[0].findings[0].suspected, HasSubstr("display"));
  for (Measurement& row : runs[0].measurements) row.efficiency = 0.7;
  EXPECT_THAT(troubles_of(runs), IsEmpty());
}

TEST(DeviceCopySlow, IsUnderHalfOfTheMemorysRate) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {1}, 0.7, rows_of(TestKind::device_copy));
  EXPECT_THAT(troubles_of(runs), IsEmpty());
  scale_rows(runs[0], {1}, 0.7, rows_of(TestKind::device_copy));
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail device-copy-slow GPU 1"));
}

TEST(SocketSlow, NeedsPeersAndHidesItsHostMemory) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {0, 1, 2, 3}, 0.6, [](const Measurement& row) {
    return row.numa == 0 || (row.scope == Scope::node && row.placement == Placement::near);
  });
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail socket-slow GPUs 0-3"));
  EXPECT_THAT(troubles_of({runs[0]}), ElementsAre("n1 warn outlier GPUs 0-3"));
}

TEST(SocketSlow, UnfairSharingIsNoFault) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {0}, 0.5, rows_of(Scope::node));
  scale_rows(runs[0], {1}, 1.5, rows_of(Scope::node));
  scale_rows(runs[1], {0, 1}, 0.8, rows_of(Scope::node));
  scale_rows(runs[1], {2, 3}, 1.2, rows_of(Scope::node));
  EXPECT_THAT(troubles_of(runs), IsEmpty());
}

TEST(FarSlow, IsUnlikeItsPeers) {
  auto runs = healthy_runs(5);
  for (NodeResult& run : runs) scale_rows(run, {0, 1, 2, 3}, 0.3, rows_of(Placement::far));
  EXPECT_THAT(troubles_of(runs), IsEmpty());
  scale_rows(runs[0], {0, 1, 2, 3}, 0.85, rows_of(Placement::far));
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail far-slow GPUs 0-3"));
}

TEST(Outlier, WarnsFromFivePercentAndFailsFromTen) {
  auto runs = healthy_runs(9);
  scale_rows(runs[0], {0}, 0.96);
  scale_rows(runs[1], {0}, 0.94);
  scale_rows(runs[2], {0}, 0.89);

  EXPECT_THAT(troubles_of(runs), ElementsAre("n2 warn outlier GPU 0", "n3 fail outlier GPU 0"));
}

TEST(Outlier, StaysQuietInsideThePeersScatter) {
  auto runs = healthy_runs(12);
  for (int node = 0; node < 12; ++node) {
    scale_rows(runs[node], {0, 1, 2, 3}, 0.85 + 0.02 * node, rows_of(TestKind::duplex));
    scale_rows(runs[node], {0}, 0.9 + 0.02 * node, rows_of(TestKind::host_memory));
  }
  EXPECT_THAT(troubles_of(runs), IsEmpty());
}

TEST(Outlier, PeersAreOfOneClassInAnyPartition) {
  auto runs = healthy_runs(7);

  runs[1].node.system = "Another chassis";
  runs[2].node.partition = "another";
  for (const int node : {1, 2}) scale_rows(runs[node], {0}, 0.8, rows_of(TestKind::duplex));
  EXPECT_THAT(troubles_of(repeated(runs)), ElementsAre("n3 fail outlier GPU 0"));
}

TEST(Outlier, AloneOnlySoloNearCopiesAreCompared) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {0}, 0.8, rows_of(TestKind::duplex));
  scale_rows(runs[0], {2}, 0.85, rows_of(TestKind::copy));
  EXPECT_THAT(troubles_of(repeated(runs)), ElementsAre("n1 fail outlier GPU 2"));
}

TEST(Outlier, RanksOnOneCardAreNotCompared) {
  auto runs = healthy_runs(1);
  runs[0] = as_quick(runs[0]);
  runs[0].node.share_gpu = true;
  for (GpuRecord& gpu : runs[0].gpus) gpu.pci = "0000:13:00.0";
  scale_rows(runs[0], {2}, 0.89);
  EXPECT_THAT(troubles_of(runs), IsEmpty());
}

TEST(Outlier, APositionThatIsSlowerOnEveryPeerOnlyWarns) {
  auto runs = healthy_runs(5);
  for (NodeResult& run : runs) scale_rows(run, {2}, 0.85);
  EXPECT_THAT(troubles_of(runs),
              testing::AllOf(testing::SizeIs(5), testing::Each(HasSubstr("warn outlier GPU 2"))));
}

TEST(Hiding, IndependentFaultsOfOneGpuAllShow) {
  auto runs = healthy_runs(6);
  hop_of(runs[0], 1, 0).loaded = {4, 8};
  scale_rows(runs[0], {1}, 0.5);
  scale_rows(runs[0], {1}, 0.4, is_overlapped);
  scale_rows(runs[0], {1}, 0.1, rows_of(TestKind::device_copy));
  runs[0].gpus[1].replays_after = 10'000;
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail link-degraded GPU 1", "n1 fail no-overlap GPU 1",
                                             "n1 fail device-copy-slow GPU 1", "n1 fail link-errors GPU 1"));
}

TEST(ConfigDiffers, NamesTheNodesThatAreUnlikeTheRest) {
  auto runs = healthy_runs(9);
  runs[0].node.driver_version = "535";
  runs[1].node.bios = "0.9";
  runs[2].node.iommu = "translated";
  runs[3].node.memory_bytes = 480'000'000'000;
  runs[4].gpus[2].vbios = "91.00";
  runs[5].numa_nodes[1].cores = 16;
  runs[6].node.memory_bytes -= 4096;
  runs[7].node.bios = "";
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 warn config-differs", "n2 warn config-differs",
                                             "n3 warn config-differs", "n4 warn config-differs",
                                             "n5 warn config-differs GPU 2", "n6 warn config-differs"));
}

TEST(SharedUplink, IsOneNoteForEachGroupThatWasMeasuredToShare) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {0, 1}, 2, rows_of(Scope::pair));
  const std::vector<Finding> findings = verdict_of(runs).nodes[0].findings;
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].code, FindingCode::shared_uplink);
  EXPECT_THAT(findings[0].gpus, ElementsAre(2, 3));
}

}  // namespace
}  // namespace linksurvey::diagnose
