#pragma once

#include <vector>

#include "linksurvey/model/measurement.hpp"

namespace linksurvey::measure {

/// One fit for each GPU, placement and direction that has at least three sizes.
std::vector<SweepFit> fit_sweeps(const std::vector<Measurement>& measurements);

}  // namespace linksurvey::measure
