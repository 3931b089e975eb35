#pragma once

#include <string>

#include "linksurvey/compare/comparison.hpp"

namespace linksurvey::output {

/// Names a rate as `check` does, such as "copy h2d alone near". A ratio is "copy h2d alone far / near".
std::string compared_metric_text(const compare::ComparedMetric& metric);

/// Returns the text that `compare` prints:
/// - By partition or class, that is the overview and then the differences between the groups.
/// - By run, it is `history_text` and the trends. The differences between whole jobs follow only if they add
///   something.
/// `all` always prints the differences, adds a table of every metric, and cuts no list short.
std::string comparison_text(const compare::Comparison& comparison, bool all);

/// Returns two sections: how each node changed between its last two jobs, and what became of each earlier
/// fault. An empty section is left out. Without `all`, long sections and long host lists are cut short.
std::string history_text(const compare::Comparison& comparison, bool all);

/// Returns what `compare --json` prints. docs/compare.md lists its keys.
std::string comparison_json(const compare::Comparison& comparison);

}  // namespace linksurvey::output
