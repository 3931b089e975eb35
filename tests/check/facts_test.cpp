// Step 5 of the rule: facts, and what it takes to replace them.

#include <gmock/gmock.h>

#include "first_table.hpp"

namespace linksurvey::check {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Facts : public testing::Test {
 protected:
  NodeResult first = healthy_run("n1");
  NodeResult repeat = run_again(first, "1");
  NodeResult next_job = run_again(repeat, "2");
};

TEST_F(Facts, TheWorstRunOfAJobCountsAndALaterJobReplacesIt) {
  first.gpus[1].health.ecc_uncorrected = 1;
  repeat.gpus[1].health.ecc_uncorrected = next_job.gpus[1].health.ecc_uncorrected = 0;
  EXPECT_THAT(FirstTable({first, repeat}).open_rows(), ElementsAre("fail gpu 1: ecc"));
  EXPECT_THAT(FirstTable({first, next_job}).open_rows(), IsEmpty());
}

TEST_F(Facts, AJobThatCouldNotReadAFactDoesNotReplaceIt) {
  first.gpus[1].health.ecc_uncorrected = 1;
  EXPECT_THAT(FirstTable({first, next_job}).open_rows(), ElementsAre("fail gpu 1: ecc"));
}

TEST_F(Facts, WrongDataStandsUntilAReboot) {
  fail_rows(first, 3, Cause::data_corrupt, rows_of(TestKind::pageable));
  first.node.boot_id = next_job.node.boot_id = "one";
  EXPECT_THAT(FirstTable({first, next_job}).open_rows(), ElementsAre("fail gpu 3: wrong-data"));
  next_job.node.boot_id = "two";
  EXPECT_THAT(FirstTable({first, next_job}).open_rows(), IsEmpty());
}

TEST_F(Facts, LinkErrorsStandUntilAJobMovesAQuarterAsManyBytes) {
  add_soak(first, 60, [](int /*gpu*/, int /*second*/) { return 1; });
  first.gpus[0].replays_after += 100'000;
  EXPECT_EQ(FirstTable({first, next_job}).status(), Status::fail);
  add_soak(next_job, 20, [](int /*gpu*/, int /*second*/) { return 1; });
  EXPECT_THAT(FirstTable({first, next_job}).open_rows(), IsEmpty());
}

TEST_F(Facts, AHopUnderBothOfItsEndsFailsUnlessOnlyRootCouldSeeACap) {
  for (int gpu = 0; gpu < 4; ++gpu) {
    hop_of(first, gpu, 1).loaded = {3, 16};
    scale_rows(first, {gpu}, 0.5);
  }
  for (Hop& hop : first.hops) hop.generations_exact = true;
  EXPECT_EQ(FirstTable({first}).status(), Status::fail);
  for (Hop& hop : first.hops) hop.generations_exact = false;
  EXPECT_EQ(FirstTable({first}).status(), Status::incomplete);
  EXPECT_EQ(FirstTable({first}, "[class]\nlink = 'gen3x16'").status(), Status::pass);
}

TEST_F(Facts, ASlotUnderTheGpusMaximumWarnsAndAnEighthFails) {
  const auto slot_of_width = [&](int width) {
    NodeResult run = first;
    hop_of(run, 3, 0).upper_supported = hop_of(run, 3, 0).loaded = {4, width};
    scale_rows(run, {3}, width / 16.0);
    return FirstTable({run}).row("gpu 3", "slot").status;
  };
  EXPECT_EQ(slot_of_width(16), Status::pass);
  EXPECT_EQ(slot_of_width(4), Status::warn);
  EXPECT_EQ(slot_of_width(2), Status::fail);
}

TEST_F(Facts, ARateAboveTheGpusOwnLinkIsIncomplete) {
  scale_rows(first, {0, 1, 2, 3}, 1.5);
  const FirstTable table({first});
  EXPECT_EQ(table.row("gpu 0", "fastest-rate").status, Status::incomplete);
}

}  // namespace
}  // namespace linksurvey::check
