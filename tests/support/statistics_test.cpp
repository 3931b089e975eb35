#include "linksurvey/support/statistics.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace linksurvey::inline support {
namespace {

TEST(Statistics, QuantilesInterpolate) {
  EXPECT_DOUBLE_EQ(median({4, 1, 3, 2}), 2.5);
  EXPECT_DOUBLE_EQ(quantile({30, 10, 20}, 0), 10);
  EXPECT_DOUBLE_EQ(quantile({30, 10, 20}, 0.9), 28);
  EXPECT_DOUBLE_EQ(quantile({30, 10, 20}, 1), 30);
  EXPECT_DOUBLE_EQ(quantile({7}, 0.3), 7);
}

TEST(Statistics, NoValuesGiveNoFigure) {
  EXPECT_TRUE(std::isnan(median({})));
  EXPECT_TRUE(std::isnan(robust_deviation({})));
}

TEST(Statistics, TheRobustDeviationIgnoresAnOutlier) {
  EXPECT_DOUBLE_EQ(robust_deviation({1, 2, 3, 4, 5}), 1.4826);
  EXPECT_DOUBLE_EQ(robust_deviation({1, 2, 3, 4, 5000}), 1.4826);
}

}  // namespace
}  // namespace linksurvey::inline support
