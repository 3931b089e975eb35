#pragma once

#include <string>

#include "linksurvey/judge/compare_result.hpp"

namespace linksurvey {

/// "copy h2d, solo near", or for a ratio "far/near copy h2d, solo".
std::string compared_figure_text(const ComparedFigure& figure);

/// The groups side by side, and which differences are beyond noise.
std::string groups_text(const Comparison& comparison);

/// Before and after for each node, and what became of each fault.
std::string history_text(const Comparison& comparison);

std::string comparison_json(const Comparison& comparison);

}  // namespace linksurvey
