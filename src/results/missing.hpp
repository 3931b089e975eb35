#pragma once

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::results {

/// Keeps a row that has no rate in `run.missing`, unless one like it is there.
void note_missing(RunMetrics& run, const Measurement& row);

/// Marks every metric that the run's settings ask for and that has no row at all.
void note_absent_rows(RunMetrics& run);

}  // namespace linksurvey::results
