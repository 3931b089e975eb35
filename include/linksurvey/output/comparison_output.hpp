#pragma once

#include <string>

#include "linksurvey/compare/comparison.hpp"

namespace linksurvey::output {

/// "copy h2d alone", or for a ratio "copy h2d alone, far / near".
std::string compared_metric_text(const compare::ComparedMetric& metric);

/// Returns the text that `compare` prints: the overview, and the differences between the groups. By run, it
/// is `history_text` and the trends, and the differences only where they add something. `all` always prints
/// the differences, adds a table of every metric, and cuts no list of nodes.
std::string comparison_text(const compare::Comparison& comparison, bool all);

/// Says how each node changed between its last two jobs, and what became of each fault. Without `all`, both
/// lists are cut short.
std::string history_text(const compare::Comparison& comparison, bool all);

/// Returns what `compare --json` prints. docs/compare.md lists its keys.
std::string comparison_json(const compare::Comparison& comparison);

}  // namespace linksurvey::output
