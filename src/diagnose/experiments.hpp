#pragma once

#include "linksurvey/diagnose/verdict.hpp"
#include "troubles.hpp"

namespace linksurvey::diagnose {

/// Says which part limits a GPU's copy alone from near memory, by the table in docs/causes.md. The bottleneck
/// is `none` if the upload or the download has no rate. It is also `none` if the run made no experiments,
/// unless the host-memory test shows memory to be the limit.
SlowCopy conclude_experiments(const Troubles& troubles, GpuPosition gpu);

/// Adds the conclusion of the experiments to a finding on a slow copy, if there is one. The advice is
/// replaced to fit the bottleneck, unless that is memory. The finding keeps its hop only if the link or the
/// uplink is to blame.
void add_experiments(const Troubles& troubles, GpuPosition gpu, Finding& finding);

}  // namespace linksurvey::diagnose
