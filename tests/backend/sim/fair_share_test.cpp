#include "fair_share.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

namespace linksurvey::sim {
namespace {

TEST(FairShare, WhatASlowFlowLeavesGoesToTheOthers) {
  EXPECT_THAT(fair_rates({{0, 1}, {0}, {0}, {2}}, {30, 4, 50}), testing::ElementsAre(4, 13, 13, 50));
}

TEST(FairShare, EveryFlowHasAFullCapacityOnWhichNoneGetsMore) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<double> capacities(6);
    for (double& capacity : capacities) capacity = static_cast<double>(1 + random() % 100);
    std::vector<std::vector<std::size_t>> paths(1 + random() % 10);
    for (auto& path : paths) {
      const auto members = 1 + random() % 63;
      for (std::size_t index = 0; index < capacities.size(); ++index) {
        if ((members >> index & 1U) != 0) path.push_back(index);
      }
    }
    const std::vector<double> rates = fair_rates(paths, capacities);
    std::vector<double> used(capacities.size());
    std::vector<double> highest(capacities.size());
    for (std::size_t flow = 0; flow < paths.size(); ++flow) {
      for (const std::size_t index : paths[flow]) {
        used[index] += rates[flow];
        highest[index] = std::max(highest[index], rates[flow]);
        ASSERT_LE(used[index], capacities[index] + 1e-9);
      }
    }
    for (std::size_t flow = 0; flow < paths.size(); ++flow) {
      ASSERT_TRUE(std::ranges::any_of(paths[flow], [&](std::size_t index) {
        return used[index] > capacities[index] - 1e-9 && rates[flow] > highest[index] - 1e-9;
      }));
    }
  }
}

}  // namespace
}  // namespace linksurvey::sim
