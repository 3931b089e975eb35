#include <gmock/gmock.h>

#include "verdicts.hpp"

namespace linksurvey::diagnose {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void narrow_slot(NodeResult& run, int gpu, int width) {
  hop_of(run, gpu, 0).upper_supported = hop_of(run, gpu, 0).loaded = {4, width};
  scale_rows(run, {gpu}, width / 16.0);
}

TEST(LinkDegraded, NamesTheHopAndHidesItsRates) {
  auto runs = healthy_runs(6);
  hop_of(runs[0], 2, 0).loaded = {3, 16};
  scale_rows(runs[0], {2}, 0.5);
  const Verdict verdict = verdict_of(runs);
  ASSERT_THAT(troubles_of(verdict), ElementsAre("n1 fail link-degraded GPU 2"));
  const Finding& finding = verdict.nodes[0].findings[0];
  EXPECT_EQ(finding.hop->upper_pci, "0000:22:00.0");
  EXPECT_EQ(link_name(finding.hop->expected), "gen4x16");
  EXPECT_NEAR(finding.measured / finding.expected, 0.5, 1e-3);
  EXPECT_EQ(finding.good_peer, "n2");
}

TEST(LinkDegraded, QuotesBothTheEndsAndTheCriteria) {
  const std::string criteria = "[[class]]\nhops = ['gen4x16', 'gen4x16']";
  auto runs = healthy_runs(1);
  hop_of(runs[0], 2, 0).loaded = {4, 8};
  scale_rows(runs[0], {2}, 0.5);
  EXPECT_THAT(verdict_of(runs, criteria).nodes[0].findings[0].seen,
              HasSubstr("under load, though both ends support gen4x16 and the criteria say gen4x16"));
  hop_of(runs[0], 2, 0).upper_supported = {4, 8};
  EXPECT_THAT(verdict_of(runs, criteria).nodes[0].findings[0].seen,
              HasSubstr("under load, and the criteria say gen4x16"));
}

TEST(LinkDegraded, AnUplinkIsOneFindingForItsGpus) {
  auto runs = healthy_runs(1);
  hop_of(runs[0], 0, 1).loaded = hop_of(runs[0], 1, 1).loaded = {4, 8};
  scale_rows(runs[0], {0, 1}, 0.5);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail link-degraded GPUs 0,1"));
}

TEST(LinkDegraded, AFigureThatARateExceedsIsSetAside) {
  auto runs = healthy_runs(1);
  hop_of(runs[0], 0, 1).loaded = {1, 1};
  hop_of(runs[0], 2, 1).loaded = hop_of(runs[0], 2, 1).upper_supported = {3, 16};
  EXPECT_THAT(troubles_of(runs), IsEmpty());
}

TEST(LinkDegraded, ALinkThatDroppedLaterIsNotSetAside) {
  auto runs = healthy_runs(1);
  hop_of(runs[0], 1, 0).loaded = {1, 16};
  for (const Direction way : {Direction::h2d, Direction::d2h})
    runs[0].measurements.push_back({.gpu = GpuPosition{1},
                                    .test = TestKind::soak,
                                    .scope = Scope::node,
                                    .direction = way,
                                    .link = {1, 16},
                                    .bytes_per_second = 3e9});
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail link-degraded GPU 1"));
}

TEST(LinkLimited, WarnsUntilItIsDeclared) {
  auto runs = healthy_runs(1);
  narrow_slot(runs[0], 3, 8);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 warn link-limited GPU 3"));
  EXPECT_THAT(troubles_of(runs, "[[class]]\nlink = ['gen4x16', 'gen4x16', 'gen4x16', 'gen4x8']"), IsEmpty());
  EXPECT_THAT(troubles_of(runs, "[[class]]\nlink = 'gen4x16'"), ElementsAre("n1 fail link-degraded GPU 3"));
}

TEST(LinkLimited, FailsWhereItsPeersHaveMore) {
  auto runs = healthy_runs(5);
  narrow_slot(runs[0], 3, 8);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail link-degraded GPU 3"));
}

TEST(LinkLimited, AnEighthFailsUnlessItIsDeclared) {
  auto runs = healthy_runs(1);
  narrow_slot(runs[0], 3, 2);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail link-degraded GPU 3"));
  EXPECT_THAT(troubles_of(runs, "[[class]]\nlink = 'gen4x2'"), IsEmpty());
}

TEST(LinkLimited, DoesNotExcuseARateUnderItsOwnFloor) {
  auto runs = healthy_runs(1);
  narrow_slot(runs[0], 3, 8);
  hop_of(runs[0], 3, 0).upper_supported = {};
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 warn link-limited GPU 3"));
  scale_rows(runs[0], {3}, 0.5);
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail slow-link GPU 3", "n1 warn link-limited GPU 3"));
}

TEST(LinkErrors, StraysPassAndManyFail) {
  auto runs = healthy_runs(1);
  runs[0].gpus[0].replays_after += 5;
  runs[0].gpus[1].replays_before = unknown_count;
  runs[0].gpus[1].replays_after = 90'000;
  EXPECT_THAT(troubles_of(runs), IsEmpty());
  runs[0].gpus[0].replays_after += 50;
  hop_of(runs[0], 2, 1).correctable_after = hop_of(runs[0], 3, 1).correctable_after = 9000;
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail link-errors GPUs 2,3", "n1 warn link-errors GPU 0"));
}

TEST(LinkErrors, MoreBytesAllowMoreStrays) {
  auto runs = healthy_runs(1);
  runs[0].gpus[0].replays_after += 55;
  runs[0].node.seconds = runs[0].measurements.front().window_seconds = 600;
  EXPECT_THAT(troubles_of(runs), IsEmpty());
  hop_of(runs[0], 0, 0).uncorrectable_after = 1;
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 warn link-errors GPU 0"));
}

}  // namespace
}  // namespace linksurvey::diagnose
