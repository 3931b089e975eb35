#pragma once

#include <string>

#include "linksurvey/compare/comparison.hpp"

namespace linksurvey::output {

/// "copy h2d, solo near", or for a ratio "far/near copy h2d, solo".
std::string compared_metric_text(const compare::ComparedMetric& figure);

/// The groups side by side, and which differences are beyond noise.
std::string groups_text(const compare::Comparison& comparison);

/// Before and after for each node, and what became of each fault.
std::string history_text(const compare::Comparison& comparison);

std::string comparison_json(const compare::Comparison& comparison);

}  // namespace linksurvey::output
