// Step 4 of the rule: when a low rate fails.

#include <gmock/gmock.h>

#include "first_table.hpp"
#include "linksurvey/check/remeasure.hpp"

namespace linksurvey::check {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

bool is_near_duplex(const Measurement& row) {
  return row.test == TestKind::duplex && row.scope == Scope::solo && row.placement == Placement::near;
}

/// Five nodes, of which the first has run that often in one job, and was slow in those rows each time.
std::vector<NodeResult> low_in_runs(int count, const RowFilter& rows, double seconds_apart = 60,
                                    double factor = 0.7) {
  std::vector<NodeResult> runs = healthy_runs(5);
  runs.erase(runs.begin());
  for (int index = 0; index < count; ++index) {
    NodeResult& run = runs.emplace_back(healthy_run("n1"));
    run.node.run = fmt::format("r{}", index);
    run.node.started_unix_seconds += index * seconds_apart;
    scale_rows(run, {0}, factor, rows);
  }
  return runs;
}

TEST(Confirmation, OneLowRateIsUnconfirmed) {
  const FirstTable table(low_in_runs(1, is_near_upload));
  EXPECT_THAT(table.open_rows(), ElementsAre("incomplete gpu 0: copy h2d alone near"));
  EXPECT_EQ(table.row("gpu 0", near_upload).doubt, Doubt::unconfirmed);
}

TEST(Confirmation, TwoMeasurementsCountOnlyIfNoDipCouldCoverBoth) {
  EXPECT_EQ(FirstTable(low_in_runs(2, is_near_upload, 9)).status(), Status::incomplete);
  const FirstTable table(low_in_runs(2, is_near_upload, 10));
  EXPECT_EQ(table.status(), Status::fail);
  EXPECT_EQ(table.row("gpu 0", near_upload).proof, Proof::repeated);
}

TEST(Confirmation, DuplexNeedsThreeMeasurements) {
  EXPECT_EQ(FirstTable(low_in_runs(2, is_near_duplex)).status(), Status::incomplete);
  EXPECT_EQ(FirstTable(low_in_runs(3, is_near_duplex)).status(), Status::fail);
}

TEST(Confirmation, ARetestInsideTheRunCountsAndASecondAttemptDoesNot) {
  auto runs = low_in_runs(1, is_near_upload);
  Measurement& upload = *std::ranges::find_if(runs.back().measurements, is_near_upload);
  upload.attempts = 2;
  upload.other_bytes_per_second = upload.bytes_per_second;
  EXPECT_EQ(FirstTable(runs).status(), Status::incomplete);
  upload.retests = 1;
  EXPECT_EQ(FirstTable(runs).status(), Status::fail);
}

TEST(Confirmation, MostRatesOfOneDirectionConfirmEachOther) {
  const FirstTable table(
      low_in_runs(1, [](const Measurement& row) { return row.direction == Direction::h2d; }));
  EXPECT_EQ(table.row("gpu 0", near_upload).proof, Proof::other_rates);
  const Agreement& count = table.row("gpu 0", near_upload).agreement;
  EXPECT_EQ(count.kind, "h2d");
  EXPECT_EQ(count.low, count.all);
  EXPECT_EQ(table.status(), Status::fail);
}

TEST(Confirmation, TheRatesOfHostMemoryConfirmEachOtherOnlyBelowAnyDip) {
  const RowFilter memory = rows_of(TestKind::host_memory);
  EXPECT_EQ(FirstTable(low_in_runs(1, memory, 60, 0.7)).status(), Status::incomplete);
  EXPECT_EQ(FirstTable(low_in_runs(1, memory, 60, 0.6)).status(), Status::fail);
}

TEST(Confirmation, TotalsConfirmEachOtherOnlyIfOneDipCouldNotCoverThem) {
  const auto status_with = [](double factor, const RowFilter& rows) {
    auto runs = healthy_runs(5);
    scale_rows(runs[0], {0, 1, 2, 3}, factor, rows);
    return FirstTable(runs).status();
  };
  const auto is_near_total = [](const Measurement& row) {
    return row.scope == Scope::node && row.placement == Placement::near;
  };
  EXPECT_EQ(status_with(0.8, is_near_total), Status::incomplete);
  EXPECT_EQ(status_with(0.6, is_near_total), Status::fail);
  EXPECT_EQ(status_with(0.8, rows_of(Scope::node)), Status::fail);
}

TEST(Confirmation, AnOutdatedPassDoesNotSpeakForAPart) {
  auto runs = healthy_runs(5);
  // The later job has only three rates of GPU 0 alone, and they are low. Its other rates are now outdated.
  NodeResult later = run_again(runs[0], "2");
  std::erase_if(later.measurements, [](const Measurement& row) {
    const bool is_far_duplex = row.test == TestKind::duplex && row.placement == Placement::far;
    const bool is_near_copy = row.test == TestKind::copy && row.placement == Placement::near;
    return row.gpu == 0 && !is_far_duplex && !is_near_copy;
  });
  scale_rows(later, {0}, 0.8, rows_of(Scope::solo));
  runs.push_back(later);
  EXPECT_EQ(FirstTable(runs).row("gpu 0", near_upload).proof, Proof::other_rates);
}

TEST(Confirmation, ALowRateOnABusyHostCountsOnlyIfAnotherGpuWasNormal) {
  auto runs = healthy_runs(1);
  for (Measurement& row : runs[0].measurements) row.foreign_cores = 20;
  scale_rows(runs[0], {0}, 0.5);
  EXPECT_EQ(FirstTable(runs).status(), Status::fail);
  scale_rows(runs[0], {1, 2, 3}, 0.5);
  const FirstTable table(runs);
  EXPECT_EQ(table.row("gpu 0", near_upload).doubt, Doubt::busy_host);
  EXPECT_EQ(table.status(), Status::incomplete);
}

TEST(Confirmation, ARunRetestsALowRateUntilItCounts) {
  NodeResult run = healthy_run("n1");
  EXPECT_THAT(rows_to_retest(run, nullptr), IsEmpty());
  scale_rows(run, {0}, 0.5, is_near_upload);
  const auto upload = std::ranges::find_if(run.measurements, is_near_upload);
  EXPECT_THAT(rows_to_retest(run, nullptr), ElementsAre(upload - run.measurements.begin()));
  upload->attempts = 2;
  upload->retests = 1;
  EXPECT_THAT(rows_to_retest(run, nullptr), IsEmpty());
}

}  // namespace
}  // namespace linksurvey::check
