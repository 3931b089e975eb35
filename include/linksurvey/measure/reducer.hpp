#pragma once

#include <span>
#include <vector>

#include "linksurvey/measure/round.hpp"
#include "linksurvey/model/measurement.hpp"

namespace linksurvey::measure {

/// Returns the part of the planned window, from 0 to `planned_seconds`, in which every stream was busy. If
/// there was no such time, or a load finished no work at all, the window has length zero.
Window common_window(std::span<const Outcome> outcomes, double planned_seconds);

/// Cuts the window into `count` equal slices, and returns the bytes that all timelines of that direction
/// together moved in each.
std::vector<Sample> cut_samples(std::span<const Timeline> timelines, Direction direction, Window window,
                                int count);

/// Sets the measurement's rate, spread, sample counts and sampled time from its samples. The rate is their
/// median. The spread is the distance from their 10th to their 90th percentile, as a share of that median.
void summarise_samples(Measurement& measurement);

/// Whether the rate is exact enough, which means that its standard error is at most 0.5%. With 8 samples,
/// that allows a spread of 2.9%. Call `summarise_samples` first.
bool is_settled(const Measurement& measurement);

/// Fits time = latency + size / peak to the results of the `sweep` test. There is one fit for each GPU,
/// placement and direction that has rates for at least three sizes.
std::vector<SweepFit> fit_sweeps(const std::vector<Measurement>& measurements);

}  // namespace linksurvey::measure
