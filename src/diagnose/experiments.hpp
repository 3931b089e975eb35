#pragma once

#include "linksurvey/diagnose/verdict.hpp"
#include "troubles.hpp"

namespace linksurvey::diagnose {

/// Where the follow-up experiments place the limit of a GPU's slow copy. Its bottleneck is `none` where there
/// are none, and host memory is not slow either.
SlowCopy conclude_experiments(const Troubles& troubles, GpuPosition gpu);

/// Adds what the experiments say to a finding on a slow copy.
void add_experiments(const Troubles& troubles, GpuPosition gpu, Finding& finding);

}  // namespace linksurvey::diagnose
