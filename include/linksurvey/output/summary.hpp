#pragma once

#include <string>

#include "linksurvey/diagnose/verdict.hpp"

namespace linksurvey::output {

/// Returns what `run` and `simulate` print: a few tables for each partition, GPU model and GPU count, and
/// then what the follow-up experiments found. `verdict` must have every node of `results`.
std::string summary_text(const results::ResultSet& results, const diagnose::Verdict& verdict);

}  // namespace linksurvey::output
