// Step 2 of the rule: a check's value.

#include <gmock/gmock.h>

#include "first_table.hpp"

namespace linksurvey::check {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

NodeResult with_upload(NodeResult run, double factor) {
  scale_rows(run, {0}, factor, is_near_upload);
  return run;
}

TEST(Values, TheBestRunOfTheLatestJobCounts) {
  const NodeResult first = healthy_run("n1");
  const NodeResult second = run_again(first, "2");
  const FirstTable table({first, with_upload(second, 0.98), with_upload(run_again(second, "2"), 0.5)});
  EXPECT_NEAR(table.row("gpu 0", near_upload).value, 0.98 * 26e9, 1e6);
}

TEST(Values, TheCopyOfARunThatAMergeWouldKeepCountsInAnyOrder) {
  NodeResult fuller = healthy_run("n1");
  fuller.node.ending = Ending::cut_off;
  NodeResult emptier = fuller;
  std::erase_if(emptier.measurements, is_near_upload);
  EXPECT_NEAR(FirstTable({fuller, emptier}).row("gpu 0", near_upload).value, 26e9, 1e6);
  EXPECT_NEAR(FirstTable({emptier, fuller}).row("gpu 0", near_upload).value, 26e9, 1e6);
}

TEST(Values, AJobThatDidNotMeasureARateLeavesItsValue) {
  NodeResult first = healthy_run("n1");
  scale_rows(first, {0}, 0.5, rows_of(Placement::far));
  const FirstTable table({first, as_quick(run_again(first, "2"))});
  const Check& far = table.row("gpu 0", "copy h2d alone far");
  EXPECT_NEAR(far.value, 0.5 * 0.8 * 26e9, 1e6);
  EXPECT_EQ(far.run->facts.node.job, "1");
}

TEST(Values, RatesThatRanAtOnceAreAddedUp) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {0}, 0.5, [](const Measurement& row) { return row.scope != Scope::solo; });
  scale_rows(runs[0], {1}, 1.5, [](const Measurement& row) { return row.scope != Scope::solo; });
  const FirstTable table(runs);
  EXPECT_NEAR(table.row("gpu 0", "duplex alone near").value, 48e9, 1e6);
  EXPECT_NEAR(table.row("socket 0", "copy h2d together near").value, 52e9, 1e6);
  EXPECT_THAT(table.open_rows(), IsEmpty());
}

TEST(Values, ASoakIsItsLowestMedianOverThirtySeconds) {
  const auto with_slow_seconds = [](int slow_seconds) {
    NodeResult run = healthy_run("n1");
    add_soak(run, 120, [&](int gpu, int second) {
      return gpu == 1 && second >= 60 && second < 60 + slow_seconds ? 0.5 : 1;
    });
    return FirstTable({run}).open_rows();
  };
  EXPECT_THAT(with_slow_seconds(10), IsEmpty());
  EXPECT_THAT(with_slow_seconds(30), ElementsAre("fail gpu 1: soak of 120 s"));
}

TEST(Values, AStallInTheFirstPointOfASoakDoesNotStretchItsPeriods) {
  NodeResult run = healthy_run("n1");
  add_soak(run, 120, [](int gpu, int second) { return gpu == 1 && second >= 60 && second < 90 ? 0.5 : 1; });
  for (Measurement& row : run.measurements) {
    const bool is_first_point = row.test == TestKind::soak && row.at_seconds == 10;
    if (is_first_point) row.window_seconds = 0.25;
  }
  EXPECT_THAT(FirstTable({run}).open_rows(), ElementsAre("fail gpu 1: soak of 120 s"));
}

TEST(Values, OnlyASoakThatIsAsLongReplacesAnother) {
  NodeResult failed = healthy_run("n1");
  add_soak(failed, 120, [](int gpu, int /*second*/) { return gpu == 1 ? 0.5 : 1; });
  const auto status_after = [&](const std::string& job, int seconds) {
    NodeResult later = run_again(failed, job);
    add_soak(later, seconds, [](int /*gpu*/, int /*second*/) { return 1; });
    return FirstTable({failed, later}).status();
  };
  EXPECT_EQ(status_after("2", 60), Status::fail);
  EXPECT_EQ(status_after("2", 120), Status::pass);
  EXPECT_EQ(status_after("1", 120), Status::fail) << "within a job, the worst soak counts";
}

}  // namespace
}  // namespace linksurvey::check
