#include "linksurvey/predict/predict.hpp"

#include <gtest/gtest.h>

namespace linksurvey::predict {
namespace {

constexpr TransferRates lopsided_rates{50e9, 50e9, 25e9, 50e9};
constexpr Workload balanced_work{1'000'000'000, 0.02, 1'000'000'000};

TEST(Predict, OneChunkIsTheSumOfTheStages) {
  EXPECT_NEAR(pipelined_seconds(balanced_work, lopsided_rates, 1), 0.06, 2e-5);
}

TEST(Predict, TheTrueBoundLetsTheSlowDirectionFinishAlone) {
  EXPECT_DOUBLE_EQ(textbook_bound_seconds(balanced_work, lopsided_rates), 0.02);
  EXPECT_DOUBLE_EQ(true_bound_seconds(balanced_work, lopsided_rates), 0.03);
}

TEST(Predict, AKernelBoundPipelineAddsOneChunkOfEachCopy) {
  EXPECT_NEAR(pipelined_seconds({1'000'000'000, 1, 1'000'000'000}, lopsided_rates, 10), 1.004, 5e-5);
}

TEST(Predict, NeverBeatsTheBoundAndTooManyChunksCostTime) {
  const int best = best_chunk_count(balanced_work, lopsided_rates);
  const double bound = true_bound_seconds(balanced_work, lopsided_rates);
  for (int chunks = 1; chunks <= max_predicted_chunks; chunks *= 2) {
    EXPECT_GE(pipelined_seconds(balanced_work, lopsided_rates, chunks), bound);
  }
  EXPECT_LT(pipelined_seconds(balanced_work, lopsided_rates, best), 1.05 * bound);
  EXPECT_GT(pipelined_seconds(balanced_work, lopsided_rates, max_predicted_chunks), 1.1 * bound);
}

TEST(Predict, ACopyPausesTwiceAsLongWhileTheOtherDirectionIsBusy) {
  constexpr TransferRates rates{50e9, 50e9, 50e9, 50e9, 2e-6};
  EXPECT_NEAR(pipelined_seconds({1'000'000'000, 0, 0}, rates, 1000), 0.022, 1e-4);
  EXPECT_NEAR(pipelined_seconds({1'000'000'000, 0, 1'000'000'000}, rates, 1000), 0.024, 1e-4);
}

TEST(Predict, StagesMayBeEmpty) {
  EXPECT_NEAR(pipelined_seconds({1'000'000'000, 0, 0}, lopsided_rates, 8), 0.02, 5e-5);
  EXPECT_NEAR(pipelined_seconds({0, 0.5, 0}, lopsided_rates, 8), 0.5, 5e-5);
}

}  // namespace
}  // namespace linksurvey::predict
