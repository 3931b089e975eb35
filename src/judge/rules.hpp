#pragma once

#include "inquiry.hpp"

namespace linksurvey {

// Each rule reports its findings, and marks the figures that they explain or make worthless.

void find_missing_gpus(Inquiry& inquiry);
void find_lost_gpus(Inquiry& inquiry);
void find_corrupt_data(Inquiry& inquiry);
void find_disturbances(Inquiry& inquiry);
void find_gaps(Inquiry& inquiry);

void find_degraded_links(Inquiry& inquiry);
void find_limited_links(Inquiry& inquiry);
void find_link_errors(Inquiry& inquiry);

void find_wrong_locality(Inquiry& inquiry);
void find_unstable_gpus(Inquiry& inquiry);
void find_slow_links(Inquiry& inquiry);
void find_duplex_collapse(Inquiry& inquiry);
void find_no_overlap(Inquiry& inquiry);
void find_slow_device_copies(Inquiry& inquiry);

void find_slow_uplinks(Inquiry& inquiry);
void find_slow_sockets(Inquiry& inquiry);
void find_slow_far(Inquiry& inquiry);
void find_shared_uplinks(Inquiry& inquiry);

void find_below_criteria(Inquiry& inquiry);
void find_outliers(Inquiry& inquiry);
void find_differing_config(Inquiry& inquiry);

/// Takes a run through the table of rules. With no peers yet, only through those that need none.
Inquiry examine_run(const DigestedRun& run, const Yardsticks& yardsticks);

/// The GPU's own link, as a finding about its rates names it.
std::optional<HopAtFault> own_hop(const ExaminedGpu& gpu);

}  // namespace linksurvey
