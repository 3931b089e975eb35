#include <algorithm>

#include "streams.hpp"

// A round's window is cut into `Round::samples` equal spans of time, called slices. Each slice gives one
// sample of the rate.
//
// A timeline lists when each unit of work ended. On a real GPU a unit is usually one copy. Here its size is
// invented, and has nothing to do with the load's copy size: it only has to give each slice the wanted rate.

namespace linksurvey::sim {
namespace {

/// The jitter of a slice is at most this share of the scenario's noise. With `noise = 0.01`, that is 0.2%.
constexpr double jitter_share = 0.2;

/// How many units the fastest slice holds. A unit that spans two slices blurs the difference between their
/// rates, so a flapping GPU needs many short units.
constexpr double steady_units_per_slice = 2;
constexpr double flapping_units_per_slice = 100;

/// A timeline must reach past its window, so the last slice goes on for the time of this many more units. One
/// would do, but that unit could end just as the window closes. The extra half leaves room for rounding.
constexpr double units_after_window = 1.5;

Draw draw_of_round(const GpuModel& gpu, const measure::Round& round) {
  return gpu.draw.with("round").with(round.serial);
}

/// Returns a random factor close to 1 for each slice of the window.
std::vector<double> jitter_factors(const NodeModel& node, Draw of_round, const measure::Round& round,
                                   Direction direction) {
  const Draw jitter = of_round.with(static_cast<std::uint64_t>(direction));
  std::vector<double> factors(std::max(round.samples, 1));
  for (std::size_t slice = 0; slice < factors.size(); ++slice) {
    const double from_minus_one_to_one = 2 * jitter.with(slice).uniform() - 1;
    factors[slice] = 1 + jitter_share * node.noise * from_minus_one_to_one;
  }
  return factors;
}

/// Slows some slices, by multiplying their entries of `factors` by the fault's factor. With a `share` of
/// 0.25, that is every fourth slice. The slow slices are evenly spaced from a random start, so that even a
/// short window has the right share of them.
void apply_flapping(const Fault& fault, Draw of_round, std::vector<double>& factors) {
  double slow_slices_due = of_round.uniform();
  for (double& factor : factors) {
    slow_slices_due += fault.share;
    if (slow_slices_due < 1) continue;
    slow_slices_due -= 1;
    factor *= fault.factor;
  }
}

/// Returns a timeline in which slice i runs at the stream's rate times `factors[i]`. For example, with the
/// factors {1, 0.5} and 100 units in the fastest slice, 100 units end in the first slice and 50 in the
/// second.
measure::Timeline timeline_with_factors(const measure::Round& round, StreamRate stream,
                                        const std::vector<double>& factors, double units_in_fastest_slice) {
  const double slice_seconds = round.window_seconds / static_cast<double>(factors.size());
  // A plain slice is one whose factor is 1.
  const double units_in_plain_slice = units_in_fastest_slice / std::ranges::max(factors);
  const double bytes_in_plain_slice = stream.bytes_per_second * slice_seconds;

  measure::Timeline timeline{.direction = stream.direction,
                             .unit_bytes = bytes_in_plain_slice / units_in_plain_slice,
                             .start = -round.lead_seconds};
  // One unit covers the whole time before the window, which is not measured.
  if (round.lead_seconds > 0) timeline.ends.push_back(0);
  // Units are counted from the start of the window, and one ends whenever the count passes a whole number.
  double units_before_slice = 0;
  double next_unit = 1;
  for (std::size_t slice = 0; slice < factors.size(); ++slice) {
    const double units_in_slice = units_in_plain_slice * factors[slice];
    const bool is_last_slice = slice + 1 == factors.size();
    const double count_at_end =
        units_before_slice + units_in_slice + (is_last_slice ? units_after_window : 0);
    while (next_unit <= count_at_end) {
      const double share_of_slice = (next_unit - units_before_slice) / units_in_slice;
      timeline.ends.push_back(slice_seconds * (static_cast<double>(slice) + share_of_slice));
      next_unit += 1;
    }
    units_before_slice += units_in_slice;
  }
  return timeline;
}

}  // namespace

measure::Timeline gpu_timeline(const NodeModel& node, const GpuModel& gpu, const measure::Round& round,
                               StreamRate stream) {
  const Draw of_round = draw_of_round(gpu, round);
  std::vector<double> factors = jitter_factors(node, of_round, round, stream.direction);
  // A `flapping` fault acts on every test but `host-memory`.
  const bool can_flap = round.test != TestKind::host_memory;
  for (const Fault* fault : gpu.faults) {
    if (can_flap && fault->kind == FaultKind::flapping) apply_flapping(*fault, of_round, factors);
  }
  const bool has_flapping_fault = gpu.fault(FaultKind::flapping) != nullptr;
  return timeline_with_factors(round, stream, factors,
                               has_flapping_fault ? flapping_units_per_slice : steady_units_per_slice);
}

measure::Timeline contender_timeline(const NodeModel& node, const GpuModel& gpu_on_uplink,
                                     const measure::Round& round, StreamRate stream) {
  const std::vector<double> factors =
      jitter_factors(node, draw_of_round(gpu_on_uplink, round), round, stream.direction);
  return timeline_with_factors(round, stream, factors, steady_units_per_slice);
}

}  // namespace linksurvey::sim
