#pragma once

#include "linksurvey/check/table.hpp"

namespace linksurvey::diagnose {

/// Returns a sentence on a check that does not pass: what was seen, and against which limit. It has no full
/// stop.
std::string describe(const check::Check& check, const check::NodeTable& table);

/// Returns a sentence on the bound of the check's waiver, such as "The waiver in line 12 accepts a count of
/// 1". It is empty if the check has no waiver. For a check that the waiver accepts, it is empty too, unless
/// that is a rate or a ratio with a bound.
std::string what_waiver_accepts(const check::Check& check, const check::NodeTable& table);

/// Names a hop of the run, as in "its link to switch port 0000:22:00.0" or "the uplink from 0000:21:00.0 to
/// 0000:20:01.0".
std::string hop_words(const Hop& hop, const results::RunMetrics& run);

/// Returns the hop that a check on a link or on its counters is about. For a check on a GPU's whole path,
/// that is the slowest hop. Returns null for the errors of a C2C link, and where the run lists no such hop.
const Hop* hop_behind(const check::Check& check);

/// Returns the GPU's first stored measurement that has no rate because of `cause`, or null if there is none.
const Measurement* measurement_without_rate(const results::RunMetrics& run, GpuPosition gpu, Cause cause);

/// Formats a rate with two decimals, such as "49.95 GB/s". A sentence that quotes a limit uses this in place
/// of `rate_words`, so that its numbers are those of the ticket and of `check --explain`.
std::string exact_rate_words(double bytes_per_second);

}  // namespace linksurvey::diagnose
