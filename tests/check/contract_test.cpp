// How a node stands against each line of its criteria.

#include "linksurvey/check/contract.hpp"

#include <gmock/gmock.h>

#include "first_table.hpp"

namespace linksurvey::check {
namespace {

Requirement requirement_of(const FirstTable& table, const std::string& name) {
  for (const Standing& standing : standings_of("n1", table.table())) {
    if (standing.requirement.name == name) return standing.requirement;
  }
  throw std::out_of_range("no standing against the line " + name);
}

/// Two jobs of one node, of which the later has the lower id, so that their order is in doubt.
std::vector<NodeResult> jobs_in_doubtful_order() {
  NodeResult first = healthy_run("n1");
  first.node.job = "11";
  return {first, run_again(first, "10")};
}

TEST(Contract, TheGpusOfTwoJobsAreNotAddedUp) {
  const FirstTable table(jobs_in_doubtful_order(), "[class]\ngpus = 5");
  const Requirement gpus = requirement_of(table, "gpus");
  EXPECT_EQ(std::get<std::string>(gpus.worst), "4");
  EXPECT_EQ(gpus.unmet, 1);
}

TEST(Contract, AGpuThatTwoJobsMissIsTakenOffOnce) {
  std::vector<NodeResult> runs = jobs_in_doubtful_order();
  for (NodeResult& run : runs) run.gpus[3].state = GpuState::missing;
  const Requirement gpus = requirement_of(FirstTable(runs, "[class]\ngpus = 4"), "gpus");
  EXPECT_EQ(std::get<std::string>(gpus.worst), "3");
  EXPECT_EQ(gpus.unmet, 1);
}

TEST(Contract, AGpuPastTheEndOfTheListOfLinksIsNotCounted) {
  const FirstTable table({healthy_run("n1")}, "[class]\nlink = ['gen4x16', 'gen4x16']");
  const std::vector<Standing> standings = standings_of("n1", table.table());
  ASSERT_EQ(standings.size(), 1U);
  EXPECT_EQ(standings.front().values.size(), 2U);
}

TEST(Contract, AHopThatWasNotReadKeepsItsPlaceUnlessItEndsThePath) {
  const auto path_without = [](int depth) {
    NodeResult run = healthy_run("n1");
    hop_of(run, 2, depth).loaded = {};
    const Requirement hops =
        requirement_of(FirstTable({run}, "[class]\nhops = ['gen4x16', 'gen4x16']"), "hops");
    EXPECT_EQ(hops.worst_gpu, GpuPosition{2});
    EXPECT_EQ(hops.not_measured, 1);
    return std::get<std::string>(hops.worst);
  };
  EXPECT_EQ(path_without(0), "unknown, gen4x16");
  EXPECT_EQ(path_without(1), "gen4x16");
}

TEST(Contract, ALineThatFitsNoPartLeavesTheOtherLinesOnItsMetricMeasured) {
  // Ranks that share a card have a total, but no rate of each GPU together.
  NodeResult run = healthy_run("n1");
  run.node.share_gpu = true;
  const FirstTable table({run}, "[class.floors]\n'copy h2d together' = 1\n'copy h2d total' = 1");
  const std::vector<Standing> standings = standings_of("n1", table.table());
  ASSERT_EQ(standings.size(), 2U);
  EXPECT_EQ(standings[0].requirement.not_measured, 1);
  EXPECT_EQ(standings[1].requirement.not_measured, 0);
  EXPECT_EQ(standings[1].requirement.unmet, 0);
}

}  // namespace
}  // namespace linksurvey::check
