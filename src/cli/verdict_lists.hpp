#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/judge/verdict.hpp"

namespace linksurvey {

// The forms of a verdict that scripts read.

/// Reads "fail,incomplete". Throws InputError.
std::vector<Severity> parse_statuses(std::string_view list);

/// One line: the host list of the nodes with these statuses.
std::string verdict_names(const Verdict& verdict, const std::vector<Severity>& statuses);

/// A line for each node: "NAME STATUS: reason".
std::string verdict_brief(const Verdict& verdict);

/// A shell script that drains exactly the failed nodes, and names those to run again in comments.
std::string verdict_drain_script(const Verdict& verdict);

}  // namespace linksurvey
