#include <gmock/gmock.h>

#include "verdicts.hpp"

namespace linksurvey::diagnose {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

NodeResult with_slow_gpu(NodeResult run, double factor = 0.5, const RowFilter& rows = over_host_link) {
  scale_rows(run, {2}, factor, rows);
  return run;
}

class Repeats : public testing::Test {
 protected:
  const NodeResult first = healthy_run("n1");
  const NodeResult repeat = run_again(first, "1");
  const NodeResult next_job = run_again(repeat, "2");
};

TEST_F(Repeats, ACompleteOneFillsTheGaps) {
  EXPECT_THAT(troubles_of({cut_short(first), repeat}), IsEmpty());
  EXPECT_THAT(troubles_of({cut_short(first), cut_short(repeat)}), ElementsAre("n1 incomplete not-tested"));
  EXPECT_THAT(troubles_of({cut_short(first), as_quick(repeat)}),
              ElementsAre("n1 incomplete not-tested GPUs 0-3"));
}

TEST_F(Repeats, ACleanOneClearsADisturbance) {
  NodeResult disturbed = with_slow_gpu(first);
  disturbed.gpus[2].foreign_processes = 1;
  EXPECT_THAT(troubles_of({disturbed, repeat}), IsEmpty());
}

TEST_F(Repeats, ACleanOneClearsARateAndKeepsTheDipOnRecord) {
  const Verdict verdict = verdict_of({repeat, with_slow_gpu(first)});
  ASSERT_THAT(troubles_of(verdict), IsEmpty());
  EXPECT_THAT(verdict.nodes[0].findings, testing::Contains(testing::Field(&Finding::code, FindingCode::dip)));
  EXPECT_THAT(verdict.nodes[0].runs, ElementsAre("r", "rr"));
}

TEST_F(Repeats, ACleanOneNeverClearsACrash) {
  NodeResult crashed = cut_short(first);
  crashed.gpus[1].state = GpuState::died;
  EXPECT_THAT(troubles_of({crashed, repeat}), ElementsAre("n1 fail gpu-error GPU 1"));
  EXPECT_THAT(troubles_of({crashed, next_job}), IsEmpty());
}

TEST_F(Repeats, AFailureThatRepeatsOrWasNotRetriedKeepsItsCode) {
  EXPECT_THAT(troubles_of({with_slow_gpu(first), with_slow_gpu(repeat)}),
              ElementsAre("n1 fail slow-link GPU 2"));
  EXPECT_THAT(troubles_of({with_slow_gpu(first), cut_short(repeat)}), ElementsAre("n1 fail slow-link GPU 2"));
  EXPECT_THAT(troubles_of({cut_short(first), with_slow_gpu(repeat)}), ElementsAre("n1 fail slow-link GPU 2"));
}

TEST_F(Repeats, CopiesOfOneRunCountOnce) {
  const Verdict verdict = verdict_of({with_slow_gpu(first), cut_short(first), with_slow_gpu(first)});
  EXPECT_THAT(troubles_of(verdict), ElementsAre("n1 fail slow-link GPU 2"));
  EXPECT_THAT(verdict.nodes[0].runs, ElementsAre("r"));
}

TEST_F(Repeats, ALaterJobSupersedesAndTheFailureStaysVisible) {
  const NodeVerdict node = verdict_of({next_job, with_slow_gpu(first)}).nodes.at(0);
  EXPECT_EQ(node.status, Status::pass);
  EXPECT_EQ(node.job, "2");
  ASSERT_EQ(node.earlier().size(), 1);
  EXPECT_THAT(node.earlier()[0].codes, ElementsAre(FindingCode::slow_link));
  EXPECT_THAT(troubles_of({first, with_slow_gpu(next_job)}), ElementsAre("n1 fail slow-link GPU 2"));
  EXPECT_THAT(troubles_of({first, cut_short(next_job)}), ElementsAre("n1 incomplete not-tested"));
}

TEST_F(Repeats, ALaterJobSupersedesOnlyWhatItTested) {
  EXPECT_THAT(troubles_of({with_slow_gpu(first, 0.5, rows_of(TestKind::duplex)), next_job}), IsEmpty());
  EXPECT_THAT(troubles_of({with_slow_gpu(first), as_quick(next_job)}), ElementsAre("n1 warn outlier GPU 2"));
  EXPECT_THAT(troubles_of({with_slow_gpu(first, 0.1, rows_of(TestKind::device_copy)), as_quick(next_job)}),
              ElementsAre("n1 fail device-copy-slow GPU 2"));
  EXPECT_THAT(troubles_of({with_slow_gpu(first), cut_short(next_job)}),
              ElementsAre("n1 fail slow-link GPU 2", "n1 incomplete not-tested"));
}

TEST_F(Repeats, ALaterJobIsHeldAgainstThePeersOfTheFirst) {
  auto runs = healthy_runs(5);
  runs[0] = with_slow_gpu(first, 0.8, rows_of(TestKind::device_copy));
  runs.push_back(as_quick(next_job));
  EXPECT_THAT(troubles_of(runs), ElementsAre("n1 fail outlier GPU 2"));
  runs.back() = next_job;
  EXPECT_THAT(troubles_of(runs), IsEmpty());
}

}  // namespace
}  // namespace linksurvey::diagnose
