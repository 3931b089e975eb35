// Step 6 of the rule: waivers.

#include <gmock/gmock.h>

#include "first_table.hpp"

namespace linksurvey::check {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::string waiver(const std::string& code, const std::string& keys = "") {
  return fmt::format("[[waiver]]\nnodes = 'N1'\nreason = 'ticket 7'\ncode = '{}'\n{}\n", code, keys);
}

TEST(Waivers, ChangeTheLimitOfOnlyTheChecksThatTheyName) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {0, 2}, 0.8);
  const FirstTable table(runs, waiver("outlier", "gpus = [2]"));
  const Check& waived = table.row("gpu 2", near_upload);
  EXPECT_EQ(waived.status, Status::pass);
  EXPECT_EQ(waived.unwaived_status, Status::fail);
  EXPECT_NEAR(waived.deciding_limit().value, waived.floor, 1);
  EXPECT_EQ(table.row("gpu 0", near_upload).status, Status::fail);
}

TEST(Waivers, HaveABound) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {2}, 0.6);
  EXPECT_EQ(FirstTable(runs, waiver("outlier")).status(), Status::fail);
  EXPECT_EQ(FirstTable(runs, waiver("outlier", "max_percent = 45")).status(), Status::pass);
}

TEST(Waivers, OfUnsteadinessAcceptNoCardThatIsSteadilySlow) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {2}, 0.8);
  EXPECT_EQ(FirstTable(runs, waiver("unstable")).status(), Status::fail);
  runs[0].gpus[2].health.recoveries = 8;
  EXPECT_EQ(FirstTable(runs, waiver("unstable")).status(), Status::pass);
}

TEST(Waivers, ACodeAloneCoversOnlyItsMildestCase) {
  auto runs = healthy_runs(1);
  runs[0].gpus[0].throttle_reasons = "hw-thermal";
  runs[0].gpus[1].health.ecc_uncorrected = 1;
  EXPECT_THAT(FirstTable(runs, waiver("gpu-health")).open_rows(), ElementsAre("fail gpu 1: ecc"));
  EXPECT_THAT(FirstTable(runs, waiver("gpu-health", "what = 'ecc'")).open_rows(),
              ElementsAre("warn gpu 0: slowdown"));
}

TEST(Waivers, AWaivedLinkStillHasToCarryItsShare) {
  auto runs = healthy_runs(5);
  hop_of(runs[0], 2, 0).loaded = {4, 8};
  scale_rows(runs[0], {2}, 0.5);
  EXPECT_THAT(FirstTable(runs, waiver("link-degraded")).open_rows(), IsEmpty());
  scale_rows(runs[0], {2}, 0.7);
  EXPECT_EQ(FirstTable(runs, waiver("link-degraded")).row("gpu 2", near_upload).status, Status::fail);
}

TEST(Waivers, CountAGpuOnceThoughItHungInTwoJobs) {
  NodeResult soaked = healthy_run("n1");
  add_soak(soaked, 60, [](int /*gpu*/, int /*second*/) { return 1; });
  fail_rows(soaked, 1, Cause::timeout, rows_of(TestKind::soak));
  // This job has no soak, so its check stands beside the first one and does not replace it.
  NodeResult later = run_again(soaked, "2");
  soaked.gpus[1].state = later.gpus[1].state = GpuState::timeout;
  EXPECT_EQ(FirstTable({soaked, later}, waiver("timeout")).row("gpu 1", "hang").status, Status::pass);
  later.gpus[2].state = GpuState::timeout;
  EXPECT_EQ(FirstTable({soaked, later}, waiver("timeout")).row("gpu 1", "hang").status, Status::fail);
}

TEST(Waivers, EndOnTheirLastDay) {
  auto runs = healthy_runs(5);
  scale_rows(runs[0], {2}, 0.8);
  EXPECT_EQ(FirstTable(runs, waiver("outlier", "until = 2001-01-01")).status(), Status::fail);
  EXPECT_EQ(FirstTable(runs, waiver("outlier", "until = 2999-01-01")).status(), Status::pass);
}

}  // namespace
}  // namespace linksurvey::check
