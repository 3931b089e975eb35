#pragma once

#include "troubles.hpp"

// Each of the find_ functions adds findings to `troubles`, and takes the open checks that they explain. They
// are called in this order, and together they take every open check.

namespace linksurvey::diagnose {

/// Reports GPUs that were missing, hung, failed, gave wrong data or were not tested, and a run that refused
/// to start. It also takes the checks that have no result for those reasons.
void find_lost_gpus(Troubles& troubles);
/// Reports GPUs that another process or a setting disturbed, a stalled survey and a busy host.
void find_disturbances(Troubles& troubles);
/// Reports as `not-tested` the remaining checks whose result is missing or cannot be trusted.
void find_undecided_checks(Troubles& troubles);
/// Makes one `gpu-health` finding for each GPU with health events, and lists them all in it.
void find_health_events(Troubles& troubles);
/// Reports versions and settings that differ from the class or the criteria, and a replaced machine.
void find_differing_settings(Troubles& troubles);
/// Reports links that run slowly or count errors. It also takes the low rates that a slow hop explains.
void find_link_faults(Troubles& troubles);
/// Reports the remaining low rates and ratios, and blames as few parts as it can. For example, slow memory on
/// one socket gives one finding, and not one for each of its GPUs.
void find_slow_parts(Troubles& troubles);

/// Returns the advice for an incomplete check that puts a whole run in doubt, such as `finished` or
/// `reported`.
std::string_view next_step_for_doubtful_run(const check::Check& check);

}  // namespace linksurvey::diagnose
