#pragma once

namespace linksurvey::inline support {

/// Seconds on the clock that all processes of a node share.
double monotonic_seconds();

/// The time of day, in seconds since 1970.
double unix_seconds();

void sleep_seconds(double seconds);

}  // namespace linksurvey::inline support
