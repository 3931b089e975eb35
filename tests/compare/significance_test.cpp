#include "linksurvey/compare/significance.hpp"

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

namespace linksurvey::compare {
namespace {

/// Groups of nodes whose levels scatter normally.
class NoisyGroups {
 public:
  NoisyGroups() {
    for (int node = 0; node < 1000; ++node) names_.push_back(std::to_string(node));
  }

  NodeLevels draw(int first_node, int nodes, double level, double deviation) {
    std::normal_distribution<double> scatter;
    NodeLevels levels;
    for (int node = first_node; node < first_node + nodes; ++node)
      levels[names_[node]] = level * (1 + deviation * scatter(random_));
    return levels;
  }

 private:
  std::vector<std::string> names_;
  std::mt19937 random_{1};
};

/// About what a comparison leaves to each of its metrics.
constexpr double risk_of_one_metric = 2e-4;

TEST(CompareNoise, StudentsLimitsAreThoseOfTheTables) {
  EXPECT_NEAR(student_limit(0.05, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_limit(0.05, 2), 4.303, 1e-3);
  EXPECT_NEAR(student_limit(0.01, 5), 4.032, 1e-3);
  EXPECT_NEAR(student_limit(0.001, 10), 4.587, 1e-3);
  EXPECT_NEAR(student_limit(0.05, 100'000), 1.960, 1e-3);
}

TEST(CompareNoise, EqualGroupsDifferNoMoreOftenThanTheRiskAllows) {
  NoisyGroups groups;
  for (const int nodes : {3, 6, 20}) {
    int alarms = 0;
    for (int trial = 0; trial < 1000; ++trial) {
      const LevelShift shift =
          shift_between(groups.draw(0, nodes, 50, 0.05), groups.draw(500, nodes, 50, 0.05), 0.02);
      alarms += shift.verdict == ShiftVerdict::beyond_noise ? 1 : 0;
    }
    EXPECT_LE(alarms, 35) << nodes << " nodes";
  }
}

TEST(CompareNoise, AShiftOfFivePerCentIsFoundOnADozenNodes) {
  NoisyGroups groups;
  for (int trial = 0; trial < 200; ++trial) {
    const LevelShift shift =
        shift_between(groups.draw(0, 12, 50, 0.01), groups.draw(500, 12, 47.5, 0.01), risk_of_one_metric);
    EXPECT_EQ(shift.verdict, ShiftVerdict::beyond_noise);
    EXPECT_NEAR(shift.change, -0.05, 0.02);
  }
}

TEST(CompareNoise, AFewFaultyNodesNeitherMakeNorMaskAShift) {
  NoisyGroups groups;
  for (const auto& [level, verdict] :
       {std::pair(50.0, ShiftVerdict::within_noise), std::pair(47.5, ShiftVerdict::beyond_noise)}) {
    NodeLevels other = groups.draw(500, 18, level, 0.005);
    other.merge(groups.draw(600, 2, level / 2, 0.005));
    EXPECT_EQ(shift_between(groups.draw(0, 20, 50, 0.005), other, risk_of_one_metric).verdict, verdict);
  }
}

TEST(CompareNoise, LargeGroupsDoNotMakeATrifleADifference) {
  NoisyGroups groups;
  const LevelShift shift =
      shift_between(groups.draw(0, 500, 50, 0.002), groups.draw(500, 500, 49.75, 0.002), risk_of_one_metric);
  EXPECT_EQ(shift.verdict, ShiftVerdict::within_noise);
  EXPECT_EQ(shift.margin, 0.01);
}

TEST(CompareNoise, AChangeWithinNoiseIsNeverLargerThanItsMargin) {
  NoisyGroups groups;
  int large_but_within_noise = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const LevelShift shift =
        shift_between(groups.draw(0, 3, 25, 0.1), groups.draw(3, 3, 50, 0.1), risk_of_one_metric);
    if (shift.verdict != ShiftVerdict::within_noise) continue;
    ++large_but_within_noise;
    EXPECT_LE(shift.change, shift.margin);
  }
  EXPECT_GT(large_but_within_noise, 0);
}

TEST(CompareNoise, TwoNodesAreTooFewHoweverLargeTheGap) {
  NoisyGroups groups;
  const LevelShift shift =
      shift_between(groups.draw(0, 100, 50, 0), groups.draw(500, 2, 25, 0), risk_of_one_metric);
  EXPECT_EQ(shift.verdict, ShiftVerdict::too_few_nodes);
  EXPECT_NEAR(shift.change, -0.5, 1e-9);
}

TEST(CompareNoise, TheSameNodesAreComparedWithThemselves) {
  NoisyGroups groups;
  const NodeLevels before = groups.draw(0, 8, 50, 0.1);
  NodeLevels after = groups.draw(0, 8, 0.95, 0.002);
  for (auto& [node, level] : after) level *= before.at(node);
  EXPECT_EQ(shift_between(before, after, risk_of_one_metric).verdict, ShiftVerdict::beyond_noise);
}

}  // namespace
}  // namespace linksurvey::compare
