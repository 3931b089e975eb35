#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/check/verdict.hpp"

namespace linksurvey::output {

// The forms of a verdict that scripts read.

/// Reads "fail,incomplete". Throws InputError.
std::vector<check::Severity> parse_statuses(std::string_view list);

/// One line: the host list of the nodes with these statuses.
std::string verdict_names(const check::Verdict& verdict, const std::vector<check::Severity>& statuses);

/// A line for each node: "NAME STATUS: reason".
std::string verdict_brief(const check::Verdict& verdict);

/// A shell script that drains exactly the failed nodes, and names those to run again in comments.
std::string verdict_drain_script(const check::Verdict& verdict);

}  // namespace linksurvey::output
