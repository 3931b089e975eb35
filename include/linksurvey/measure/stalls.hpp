#pragma once

#include <span>
#include <vector>

#include "linksurvey/measure/round.hpp"

// The survey's own process can be stopped for a while, for example by a container's CPU quota. The hardware
// then runs out of work, and a sample from that time says nothing about it.

namespace linksurvey::measure {

/// When the call that queued one unit of work began and returned, in seconds from the opening of the window.
struct Submission {
  double began = 0;
  double returned = 0;
};

/// Returns the times in which the GPU ran out of work, because a copy was queued well after the earlier ones
/// had ended. Each stall lasts until the late copy ends. There is one submission for each entry of
/// `timeline.ends`. A copy that was queued in time is never a stall, however long the GPU took.
std::vector<Window> stalls_of_queue(const Timeline& timeline, std::span<const Submission> submissions);

/// Returns the times in which all of these threads stood still, which shows as a long time in which none of
/// them finished any work. One thread that loses its core is no stall.
std::vector<Window> stalls_of_threads(std::span<const Timeline> timelines);

/// For each of `count` equal slices of the window, whether any load was stalled in it. One stalled load
/// leaves more of a shared link to the others, so such a slice counts for none of them.
std::vector<bool> stalled_slices(std::span<const Outcome> outcomes, Window window, int count);

}  // namespace linksurvey::measure
