#pragma once

#include "linksurvey/check/criteria.hpp"

// Step 6 of the rule: a waiver changes the limit of the checks that it names, and does nothing else.

namespace linksurvey::check {

/// It runs on the finished table, so a waiver cannot change how any other check is decided.
void apply_waivers(const Criteria& criteria, const std::string& node, std::vector<Check>& checks);

}  // namespace linksurvey::check
