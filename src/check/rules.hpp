#pragma once

#include "rule_context.hpp"

namespace linksurvey::check {

// Each rule reports its findings, and marks the figures that they explain or make worthless.

void find_missing_gpus(RuleContext& context);
void find_lost_gpus(RuleContext& context);
void find_corrupt_data(RuleContext& context);
void find_disturbances(RuleContext& context);
void find_gaps(RuleContext& context);

void find_degraded_links(RuleContext& context);
void find_limited_links(RuleContext& context);
void find_link_errors(RuleContext& context);

void find_wrong_locality(RuleContext& context);
void find_unstable_gpus(RuleContext& context);
void find_slow_links(RuleContext& context);
void find_duplex_collapse(RuleContext& context);
void find_no_overlap(RuleContext& context);
void find_slow_device_copies(RuleContext& context);

void find_slow_uplinks(RuleContext& context);
void find_slow_sockets(RuleContext& context);
void find_slow_far(RuleContext& context);
void find_shared_uplinks(RuleContext& context);

void find_below_criteria(RuleContext& context);
void find_outliers(RuleContext& context);
void find_differing_config(RuleContext& context);

/// Takes a run through the table of rules. With no peers yet, only through those that need none.
RuleContext examine_run(const results::RunMetrics& run, const References& references);

/// The GPU's own link, as a finding about its rates names it.
std::optional<HopAtFault> own_hop(const ExaminedGpu& gpu);

}  // namespace linksurvey::check
