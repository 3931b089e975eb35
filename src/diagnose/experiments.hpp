#pragma once

#include "linksurvey/diagnose/verdict.hpp"
#include "troubles.hpp"

namespace linksurvey::diagnose {

/// Says which part limits a GPU's copy alone from near memory, by the table in docs/causes.md. The bottleneck
/// is `none` if the upload or the download has no rate. If the run made no experiments, it is `memory` where
/// the host-memory test shows that, and otherwise `none`.
SlowCopy conclude_experiments(const Troubles& troubles, GpuPosition gpu);

/// Appends the conclusion of the GPU's experiments to a finding on a slow copy, and sets its `limited_by`.
/// The advice is replaced to fit the bottleneck, unless that is memory. The finding keeps its hop only if the
/// link or the uplink is to blame. Nothing changes if there is no conclusion, or if the finding has no
/// metric.
void add_experiments(const Troubles& troubles, GpuPosition gpu, Finding& finding);

}  // namespace linksurvey::diagnose
