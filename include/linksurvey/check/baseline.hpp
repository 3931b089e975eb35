#pragma once

#include <string>
#include <vector>

#include "linksurvey/results/result_set.hpp"

namespace linksurvey::check {

struct Baseline {
  std::string text;                ///< A criteria file, with comments
  std::vector<std::string> notes;  ///< What each class was made from, or why it is left out
};

/// Criteria for each hardware class, from the nodes whose rates and links pass.
/// Throws InputError where there is no such node.
Baseline make_baseline(const results::ResultSet& fleet);

}  // namespace linksurvey::check
