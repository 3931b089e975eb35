#include "linksurvey/measure/reducer.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cmath>

namespace linksurvey::measure {
namespace {

Timeline steady(double start, double until, double rate, double unit_seconds) {
  Timeline timeline{Direction::h2d, rate * unit_seconds, start};
  for (int unit = 1; timeline.ends.empty() || timeline.ends.back() < until; ++unit)
    timeline.ends.push_back(start + unit * unit_seconds);
  return timeline;
}

Measurement reduced(const std::vector<Timeline>& timelines, Window window, int slices) {
  Measurement figure{.samples = cut_samples(timelines, Direction::h2d, window, slices)};
  summarise_samples(figure);
  return figure;
}

Measurement of_rates(const std::vector<double>& rates) {
  Measurement figure;
  for (const double rate : rates) figure.samples.push_back({rate, 1});
  summarise_samples(figure);
  return figure;
}

double drawn(double least, double most) {
  return least + (most - least) * *rc::gen::resize(100, rc::gen::inRange(0, 1001)) / 1000;
}

TEST(CommonWindow, StaggeredStreamsGiveTheirOwnRates) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Outcome> outcomes(*rc::gen::inRange(1, 6));
    std::vector<double> rates;
    for (Outcome& outcome : outcomes) {
      rates.push_back(drawn(1e9, 60e9));
      outcome.timelines = {steady(drawn(-0.2, 0.3), drawn(0.7, 1.2), rates.back(), drawn(0.003, 0.4))};
    }
    const Window window = common_window(outcomes, 1);
    for (std::size_t index = 0; index < outcomes.size(); ++index) {
      const Timeline& timeline = outcomes[index].timelines[0];
      RC_ASSERT(window.opens >= std::max(timeline.start, 0.0));
      RC_ASSERT(window.closes <= std::min(timeline.ends.back(), 1.0));
      RC_ASSERT(std::abs(reduced({timeline}, window, 8).bytes_per_second / rates[index] - 1) < 1e-9);
    }
  }));
}

TEST(CommonWindow, AStallCostsItsOwnSlicesAndNoBytesAreInvented) {
  EXPECT_TRUE(rc::check([] {
    const double stall_at = drawn(0.05, 0.7);
    const double stall = drawn(0.07, 0.2);
    Timeline timeline = steady(0, 1, 1e9, 0.001);
    for (double& end : timeline.ends) end += end > stall_at ? stall : 0;
    const Measurement figure = reduced({timeline}, {0, 1}, 16);
    double bytes = 0;
    for (const Sample& sample : figure.samples) bytes += sample.bytes;
    RC_ASSERT(std::abs(bytes / 1e9 - (1 - stall)) < 1e-6);
    RC_ASSERT(std::abs(figure.bytes_per_second / 1e9 - 1) < 1e-6);
    RC_ASSERT(figure.slow_samples >= 1);
  }));
}

TEST(CommonWindow, StreamsThatRanOneAfterTheOtherHaveNone) {
  const std::vector<Outcome> outcomes{
      {.timelines = {steady(0, 0.49, 55e9, 0.01), steady(0.51, 1, 55e9, 0.01)}}};
  EXPECT_EQ(common_window(outcomes, 1).seconds(), 0);
}

TEST(CommonWindow, ALoadThatDidNothingLeavesNone) {
  const Outcome busy{.timelines = {steady(0, 1, 55e9, 0.01)}};
  EXPECT_EQ(common_window(std::vector{busy, Outcome{}}, 1).seconds(), 0);
  EXPECT_EQ(common_window(std::vector{busy, Outcome{.timelines = {Timeline{}}}}, 1).seconds(), 0);
}

TEST(CommonWindow, AStreamsSprintAfterTheOtherEndedIsLeftOut) {
  Timeline late = steady(0, 0.5, 10e9, 0.125);
  for (int unit = 1; unit <= 8; ++unit) late.ends.push_back(0.5 + unit * 0.0625);
  const std::vector<Outcome> outcomes{{.timelines = {late}}, {.timelines = {steady(0, 0.5, 10e9, 0.125)}}};
  EXPECT_DOUBLE_EQ(reduced({late}, common_window(outcomes, 1), 4).bytes_per_second, 10e9);
}

TEST(Samples, AddThreadsOfOneDirectionAndIgnoreTheOther) {
  Timeline down = steady(0, 1, 7e9, 0.125);
  down.direction = Direction::d2h;
  EXPECT_DOUBLE_EQ(
      reduced({steady(0, 1, 1e9, 0.125), steady(0, 1, 2e9, 0.25), down}, {0, 1}, 4).bytes_per_second, 3e9);
}

TEST(StopRule, SettlesOnAgreementAndWithMoreSamples) {
  EXPECT_TRUE(is_settled(of_rates({55.3, 55.4, 55.4, 55.2, 55.3, 55.4, 55.1, 55.3})));
  EXPECT_FALSE(is_settled(of_rates({55, 27, 55, 55, 27, 55, 27, 55})));
  std::vector<double> scattered{49, 50, 51, 49, 50, 51, 49, 51};
  EXPECT_FALSE(is_settled(of_rates(scattered)));
  scattered.insert(scattered.end(), {49, 50, 51, 49, 50, 51, 49, 51, 49, 50, 51, 49, 50, 51, 49, 51});
  EXPECT_TRUE(is_settled(of_rates(scattered)));
}

}  // namespace
}  // namespace linksurvey::measure
