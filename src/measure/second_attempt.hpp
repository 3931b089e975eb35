#pragma once

#include "linksurvey/measure/plan.hpp"

namespace linksurvey::measure {

/// The rows from `first_new` on are a step's second attempt. Noise only slows, so the better attempt becomes
/// the step's rows, which note the other's rate. An error is kept as a row of its own.
void keep_better_attempt(const Step& step, std::vector<Measurement>& rows, std::size_t first_new);

}  // namespace linksurvey::measure
