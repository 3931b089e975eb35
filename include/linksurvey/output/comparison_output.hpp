#pragma once

#include <string>

#include "linksurvey/compare/comparison.hpp"

namespace linksurvey::output {

/// "copy h2d alone", or for a ratio "copy h2d alone, far / near".
std::string compared_metric_text(const compare::ComparedMetric& figure);

/// The overview, and then the groups' differences or, by run, their course. `all` adds every figure and node.
std::string comparison_text(const compare::Comparison& comparison, bool all);

/// Before and after for each node, and what became of each fault. Unless `all`, only the first few of each.
std::string history_text(const compare::Comparison& comparison, bool all);

std::string comparison_json(const compare::Comparison& comparison);

}  // namespace linksurvey::output
