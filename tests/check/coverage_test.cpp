// Step 1 of the rule: which checks a node has.

#include <gmock/gmock.h>

#include "first_table.hpp"

namespace linksurvey::check {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Coverage, EveryCheckOfAHealthyNodePasses) {
  for (const int nodes : {1, 2, 5}) EXPECT_THAT(FirstTable(healthy_runs(nodes)).open_rows(), IsEmpty());
}

TEST(Coverage, ATestThatWasAskedForAndHasNoResultIsIncomplete) {
  auto runs = healthy_runs(1);
  std::erase_if(runs[0].measurements,
                [](const Measurement& row) { return row.gpu == 1 && row.test == TestKind::kernel_copy; });
  EXPECT_THAT(FirstTable(runs).open_rows(), ElementsAre("incomplete gpu 1: kernel-copy h2d alone near",
                                                        "incomplete gpu 1: kernel-copy d2h alone near"));
}

TEST(Coverage, ALaterQuickJobDoesNotFillTheGapsOfAStandardOne) {
  const NodeResult first = healthy_run("n1");
  const FirstTable table({cut_short(first), as_quick(run_again(first, "2"))});
  EXPECT_EQ(table.row("gpu 0", near_upload).status, Status::pass);
  EXPECT_EQ(table.row("gpu 0", "copy h2d alone far").status, Status::incomplete);
}

TEST(Coverage, EveryLineOfTheCriteriaIsACheck) {
  const FirstTable table({as_quick(healthy_run("n1"))}, "[class.floors]\n'copy h2d far' = 10");
  EXPECT_EQ(table.row("gpu 3", "copy h2d alone far").doubt, Doubt::no_result);
  EXPECT_EQ(table.status(), Status::incomplete);
}

TEST(Coverage, ANewCardInheritsNoResult) {
  NodeResult before = healthy_run("n1");
  NodeResult after = as_quick(run_again(before, "2"));
  for (int gpu = 0; gpu < 4; ++gpu) before.gpus[gpu].uuid = after.gpus[gpu].uuid = fmt::format("GPU-{}", gpu);
  after.gpus[2].uuid = "GPU-new";
  scale_rows(before, {2}, 0.1, rows_of(TestKind::device_copy));
  const FirstTable table({before, after});
  EXPECT_EQ(table.status(), Status::incomplete);
  EXPECT_EQ(table.row("gpu 2", "copy h2d alone far").doubt, Doubt::no_result);
  EXPECT_EQ(table.row("gpu 1", "copy h2d alone far").status, Status::pass);
}

TEST(Coverage, TheRerunCoversEveryCheckThatDoesNotPass) {
  NodeResult run = healthy_run("n1");
  EXPECT_THAT(rerun_options(FirstTable({run}).table()), IsEmpty());
  scale_rows(run, {0}, 0.1, rows_of(TestKind::device_copy));
  add_soak(run, 60, [](int gpu, int /*second*/) { return gpu == 1 ? 0.5 : 1; });
  const std::string options = rerun_options(FirstTable({run}).table());
  EXPECT_THAT(options, testing::AllOf(testing::HasSubstr("device-copy"), testing::HasSubstr("--soak 60")));
}

}  // namespace
}  // namespace linksurvey::check
