#pragma once

#include "linksurvey/check/criteria.hpp"

// Step 6 of the rule in docs/findings.md: a waiver loosens the limits of the checks behind one known fault.

namespace linksurvey::check {

/// Lets each check of a finished table pass if a waiver for this node names it and accepts its value. What
/// follows from a waived fault is excused too. A waived link lowers the limits of the rates that cross it,
/// and a GPU that is waived as out of use may lack its results.
void apply_waivers(const Criteria& criteria, const std::string& node, std::vector<Check>& checks);

}  // namespace linksurvey::check
