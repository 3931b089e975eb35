// Step 3 of the rule: a check's limit.

#include <gmock/gmock.h>

#include "first_table.hpp"
#include "limits.hpp"

namespace linksurvey::check {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr double healthy_upload = 26e9;
constexpr double gen4x16 = 31.508e9;

void scale_node(NodeResult& run, double factor) { scale_rows(run, {0, 1, 2, 3}, factor); }

TEST(Limits, TheGapFollowsTheScatterBetweenItsBounds) {
  EXPECT_DOUBLE_EQ(gaps_of(TestKind::copy, 0.001, {}).fail, 0.10);
  EXPECT_DOUBLE_EQ(gaps_of(TestKind::copy, 0.001, {}).warn, 0.05);
  EXPECT_DOUBLE_EQ(gaps_of(TestKind::copy, 0.2, {}).fail, 0.12);
  EXPECT_DOUBLE_EQ(gaps_of(TestKind::duplex, 0.04, {}).fail, 0.18);
  EXPECT_DOUBLE_EQ(gaps_of(TestKind::duplex, 0.2, {}).fail, 0.25);
}

TEST(Limits, TheClassLevelIsTheUpperQuartileHoweverFewTheNodesAre) {
  for (const int nodes : {2, 3, 8}) {
    auto runs = healthy_runs(nodes);
    for (int node = 0; node < nodes / 2; ++node) scale_node(runs[node], 0.85);
    const FirstTable table(runs);
    const Check& upload = table.row("gpu 0", near_upload);
    EXPECT_EQ(upload.fail.source, Source::peers);
    EXPECT_NEAR(upload.fail.reference, healthy_upload, 1e6);
    EXPECT_EQ(upload.status, Status::fail) << nodes;
  }
}

TEST(Limits, OneFastNodeAmongManyDoesNotSetTheLevel) {
  auto runs = healthy_runs(9);
  scale_node(runs.back(), 1.15);
  EXPECT_THAT(FirstTable(runs).open_rows(), IsEmpty());
}

TEST(Limits, OneLuckyDuplexRateDoesNotSetTheLevelOfASmallClass) {
  auto runs = healthy_runs(3);
  scale_rows(runs.back(), {0}, 1.15, rows_of(TestKind::duplex));
  EXPECT_THAT(FirstTable(runs).open_rows(), IsEmpty());
}

TEST(Limits, ALoneNodeHasTheFloorOfItsLink) {
  auto runs = healthy_runs(1);
  scale_node(runs[0], 0.8);
  const FirstTable table(runs);
  const Check& upload = table.row("gpu 0", near_upload);
  EXPECT_EQ(upload.fail.source, Source::floor);
  EXPECT_NEAR(upload.fail.value, 0.65 * gen4x16, 1e7);
  EXPECT_EQ(upload.status, Status::warn);
}

TEST(Limits, ACopyIsHeldAgainstTheNodesOtherGpus) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {2}, 0.85);
  const FirstTable table(runs);
  EXPECT_EQ(table.row("gpu 2", near_upload).fail.source, Source::siblings);
  EXPECT_EQ(table.row("gpu 2", near_upload).status, Status::fail);
}

TEST(Limits, APatternThatTheWholeClassHasOnlyWarns) {
  auto runs = healthy_runs(5);
  for (NodeResult& run : runs) scale_rows(run, {2}, 0.87);
  EXPECT_EQ(FirstTable(runs).status(), Status::warn);
}

TEST(Limits, ALoneNodeWarnsUnderItsOwnPast) {
  const NodeResult first = healthy_run("n1");
  NodeResult later = run_again(first, "2");
  scale_rows(later, {0, 1, 2, 3}, 0.8, rows_of(Placement::far));
  const FirstTable table({first, later});
  EXPECT_EQ(table.row("gpu 0", "copy h2d alone far").warn.source, Source::past);
  EXPECT_EQ(table.status(), Status::warn);
}

TEST(Limits, CriteriaReplaceTheBuiltInLimitsOfOnlyTheRatesThatTheyName) {
  auto runs = healthy_runs(1);
  scale_node(runs[0], 0.5);
  const FirstTable table(runs, "[class.expected]\n'copy h2d' = 13");
  const Check& upload = table.row("gpu 0", near_upload);
  EXPECT_NEAR(upload.fail.value, 0.9 * 13e9, 1);
  EXPECT_NEAR(upload.warn.value, 0.95 * 13e9, 1);
  EXPECT_EQ(upload.status, Status::pass);
  EXPECT_TRUE(table.row("gpu 0", "copy d2h alone near").is_low());
}

TEST(Limits, LooseCriteriaDoNotSilenceThePeersUnlessTheySaySo) {
  auto runs = healthy_runs(5);
  scale_node(runs[0], 0.85);
  EXPECT_EQ(FirstTable(runs, "[class.floors]\n'copy h2d' = 10").status(), Status::fail);
  EXPECT_EQ(FirstTable(runs, "[class]\npeers = 'warn'").status(), Status::warn);
}

TEST(Limits, RatesThatDependOnTheHostOnlyWarn) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {0}, 0.65, rows_of(TestKind::pageable));
  scale_rows(runs[0], {1}, 0.2, rows_of(TestKind::pageable));
  EXPECT_THAT(FirstTable(runs).open_rows(),
              ElementsAre("warn gpu 1: pageable h2d alone near", "warn gpu 1: pageable d2h alone near"));
}

TEST(Limits, ALowValueIsNotClearedByItsPeersGettingSlower) {
  auto runs = healthy_runs(5);
  scale_node(runs[0], 0.85);
  for (int node = 1; node < 5; ++node) {
    runs.push_back(run_again(runs[node], "2"));
    scale_node(runs.back(), 0.85);
  }
  EXPECT_EQ(FirstTable(runs).status(), Status::fail);
}

TEST(Limits, ANodeWithAWeakGpuDoesNotSetTheLevelOfTotals) {
  auto runs = healthy_runs(2);
  scale_rows(runs[1], {0}, 0.5, rows_of(Scope::solo));
  scale_rows(runs[1], {1, 2, 3}, 1.5, rows_of(Scope::node));
  EXPECT_THAT(FirstTable(runs).open_rows(), IsEmpty());
}

TEST(Limits, ALoneNodeWarnsOfAGrossDifferenceBetweenItsGpus) {
  auto runs = healthy_runs(1);
  scale_rows(runs[0], {0}, 0.7, rows_of(TestKind::kernel_copy));
  scale_rows(runs[0], {1}, 0.6, rows_of(TestKind::kernel_copy));
  EXPECT_THAT(FirstTable(runs).open_rows(), ElementsAre("warn gpu 1: kernel-copy h2d alone near",
                                                        "warn gpu 1: kernel-copy d2h alone near"));
}

TEST(Limits, WhatASlowGpuLeavesToItsNeighbourDoesNotRaiseTheLevelOfSoaks) {
  auto runs = healthy_runs(2);
  add_soak(runs[0], 40, [](int /*gpu*/, int /*second*/) { return 1; });
  add_soak(runs[1], 40, [](int gpu, int /*second*/) { return std::array{0.5, 1.5, 1.0, 1.0}[gpu]; });
  EXPECT_THAT(FirstTable(runs).open_rows(), IsEmpty());
}

}  // namespace
}  // namespace linksurvey::check
