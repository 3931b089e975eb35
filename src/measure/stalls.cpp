#include "linksurvey/measure/stalls.hpp"

#include <algorithm>
#include <limits>

namespace linksurvey::measure {
namespace {

/// A GPU may wait this long for work. It is far more than the error of comparing its clock with the host's.
constexpr double tolerated_idle_seconds = 0.001;
/// All threads of a memory test may stand still this long. It is one turn of the kernel's scheduler.
constexpr double tolerated_pause_seconds = 0.004;
/// Work that the processor does itself is taken as stalled if it needs this many times its shortest time.
constexpr double tolerated_slowdown = 3;

constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace

std::vector<Window> stalls_of_queue(const Timeline& timeline, std::span<const Submission> submissions) {
  // A call may return late by 1 ms plus three times the shortest call, because some calls do part of the
  // transfer themselves. A 5 ms copy from pageable memory returns only when it is nearly over, so it always
  // seems 5 ms late.
  double shortest_call = infinity;
  for (const Submission& call : submissions)
    shortest_call = std::min(shortest_call, call.returned - call.began);
  const double tolerated_delay = tolerated_idle_seconds + tolerated_slowdown * shortest_call;

  std::vector<Window> stalls;
  for (std::size_t unit = 0; unit < timeline.ends.size(); ++unit) {
    // A copy is needed when the one before it ends, and the first one when the window opens.
    const double needed_at = unit == 0 ? 0 : timeline.ends[unit - 1];
    if (submissions[unit].returned - needed_at > tolerated_delay)
      stalls.push_back({needed_at, timeline.ends[unit]});
  }
  return stalls;
}

std::vector<Window> stalls_of_threads(std::span<const Timeline> timelines) {
  // List the times at which any thread finished a unit. The list begins with the opening of the window, so
  // that a late start is found too.
  std::vector<double> all_ends{0};
  double shortest_unit = infinity;
  for (const Timeline& timeline : timelines) {
    double began = timeline.start;
    for (const double end : timeline.ends) {
      shortest_unit = std::min(shortest_unit, end - began);
      all_ends.push_back(end);
      began = end;
    }
  }
  std::ranges::sort(all_ends);
  const double tolerated_gap = tolerated_pause_seconds + tolerated_slowdown * shortest_unit;

  std::vector<Window> stalls;
  for (std::size_t index = 1; index < all_ends.size(); ++index) {
    const Window gap{all_ends[index - 1], all_ends[index]};
    if (gap.seconds() > tolerated_gap) stalls.push_back(gap);
  }
  return stalls;
}

std::vector<bool> stalled_slices(std::span<const Outcome> outcomes, Window window, int count) {
  const double slice_seconds = window.seconds() / count;
  std::vector<bool> stalled(count);
  for (const Outcome& outcome : outcomes) {
    for (const Window& stall : outcome.stalls) {
      for (int slice = 0; slice < count; ++slice) {
        const double opens = window.opens + slice * slice_seconds;
        const bool overlaps = stall.opens < opens + slice_seconds && stall.closes > opens;
        if (overlaps) stalled[slice] = true;
      }
    }
  }
  return stalled;
}

}  // namespace linksurvey::measure
