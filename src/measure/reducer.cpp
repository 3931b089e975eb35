#include "linksurvey/measure/reducer.hpp"

#include <algorithm>
#include <cmath>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::measure {
namespace {

/// Returns the bytes that the stream had moved by `time`. A copy that is 30% through its time counts with 30%
/// of its bytes.
double bytes_moved_by(const Timeline& timeline, double time) {
  // This finds the end of the copy that is under way at `time`. All copies before it count in full.
  const auto under_way = std::ranges::upper_bound(timeline.ends, time);
  auto units = static_cast<double>(under_way - timeline.ends.begin());
  if (under_way != timeline.ends.end()) {
    const double began = under_way == timeline.ends.begin() ? timeline.start : *(under_way - 1);
    if (time > began) units += (time - began) / (*under_way - began);
  }
  return units * timeline.unit_bytes;
}

}  // namespace

Window common_window(std::span<const Outcome> outcomes, double planned_seconds) {
  Window window{0, planned_seconds};
  for (const Outcome& outcome : outcomes) {
    if (outcome.timelines.empty()) return {};
    for (const Timeline& timeline : outcome.timelines) {
      if (timeline.ends.empty()) return {};
      window.opens = std::max(window.opens, timeline.start);
      window.closes = std::min(window.closes, timeline.ends.back());
    }
  }
  return window.seconds() > 0 ? window : Window{};
}

std::vector<Sample> cut_samples(std::span<const Timeline> timelines, Direction direction, Window window,
                                int count) {
  const double slice = window.seconds() / count;
  std::vector<Sample> samples(count, {.bytes = 0, .seconds = slice});
  for (const Timeline& timeline : timelines) {
    if (timeline.direction != direction) continue;
    double before = bytes_moved_by(timeline, window.opens);
    for (int index = 0; index < count; ++index) {
      const double after = bytes_moved_by(timeline, window.opens + (index + 1) * slice);
      samples[index].bytes += after - before;
      before = after;
    }
  }
  return samples;
}

void summarise_samples(Measurement& measurement) {
  std::vector<double> rates;
  rates.reserve(measurement.samples.size());
  measurement.window_seconds = 0;
  for (const Sample& sample : measurement.samples) {
    rates.push_back(sample.bytes / sample.seconds);
    measurement.window_seconds += sample.seconds;
  }
  std::ranges::sort(rates);
  const double low = sorted_quantile(rates, 0.1);
  const double high = sorted_quantile(rates, 0.9);
  measurement.sample_count = static_cast<int>(rates.size());
  measurement.bytes_per_second = sorted_quantile(rates, 0.5);
  measurement.spread = (high - low) / measurement.bytes_per_second;
  // A sample is slow if it is more than 10% under the 90th percentile.
  measurement.slow_samples = static_cast<int>(std::ranges::lower_bound(rates, 0.9 * high) - rates.begin());
}

bool is_settled(const Measurement& measurement) {
  constexpr double wanted_error = 0.005;
  // For normally distributed samples, the spread (10th to 90th percentile) is 2.56 standard deviations, and
  // the standard error of a median is 1.25 times that of a mean.
  const double error_with_one_sample = 1.25 * measurement.spread / 2.56;
  // The error shrinks with the square root of the number of samples.
  return error_with_one_sample <= wanted_error * std::sqrt(measurement.sample_count);
}

}  // namespace linksurvey::measure
