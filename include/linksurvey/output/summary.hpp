#pragma once

#include <string>

#include "linksurvey/results/result_set.hpp"

namespace linksurvey::output {

/// A few terminal tables for each partition and GPU model, so that a fleet takes no more lines than one node.
std::string summary_text(const results::ResultSet& results);

}  // namespace linksurvey::output
