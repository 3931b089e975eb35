#pragma once

#include <string>

#include "linksurvey/check/verdict.hpp"

namespace linksurvey::output {

/// A line that accounts for every node, then the findings by cause. Unless `every_node`, it is cut to about
/// a screen, and the nodes that are left out are only named. `criteria` may be null.
std::string verdict_text(const check::Verdict& verdict, const check::Criteria* criteria,
                         bool every_node = false);

}  // namespace linksurvey::output
