#pragma once

#include <string>

#include "linksurvey/judge/verdict.hpp"

namespace linksurvey {

/// A line that accounts for every node, then the findings by cause. Unless `every_node`, it is cut to about
/// a screen, and the nodes that are left out are only named. `criteria` may be null.
std::string verdict_text(const Verdict& verdict, const Criteria* criteria, bool every_node = false);

/// The exit status of `run` and `check`.
int verdict_exit_status(const Verdict& verdict);

}  // namespace linksurvey
