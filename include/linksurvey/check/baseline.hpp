#pragma once

#include <string>
#include <vector>

#include "linksurvey/results/result_set.hpp"

namespace linksurvey::check {

struct Baseline {
  std::string text;                ///< A criteria file, with comments
  std::vector<std::string> notes;  ///< What each class was made from, or why it is left out
};

/// Makes a criteria file with one [[class]] for each hardware class, from its good nodes. A node is good if
/// it passes, or has only harmless warnings such as another driver version. It throws InputError if no class
/// has a good node.
Baseline make_baseline(const results::ResultSet& fleet);

}  // namespace linksurvey::check
