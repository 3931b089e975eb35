#pragma once

#include "linksurvey/check/table.hpp"

namespace linksurvey::diagnose {

/// What a check that does not pass has seen, and the limit that decided it. It has no full stop at its end.
std::string describe(const check::Check& check, const check::NodeTable& table);

/// Why the waiver that names the check does not accept it. Empty where there is none, or it does.
std::string why_not_waived(const check::Check& check, const check::NodeTable& table);

/// "its link to 0000:22:00.0", "the uplink from 0000:21:00.0 to 0000:20:01.0".
std::string hop_words(const Hop& hop);

/// The hop that a check on a link or on its counters is about. Null where the run lists none.
const Hop* hop_behind(const check::Check& check);

/// A GPU's first row that has no rate for that reason, or null.
const Measurement* row_without_rate(const results::RunMetrics& run, GpuPosition gpu, Cause cause);

}  // namespace linksurvey::diagnose
