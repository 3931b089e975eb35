#pragma once

#include <string>

#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::output {

/// A few terminal tables for each partition and GPU model, so that a fleet takes no more lines than one node.
/// It ends with what the follow-up experiments found. `verdict` is that on all of the results.
std::string summary_text(const results::ResultSet& results, const diagnose::Verdict& verdict);

}  // namespace linksurvey::output
