#pragma once

#include <string>
#include <vector>

#include "linksurvey/cli/command.hpp"

namespace linksurvey::cli {

/// linksurvey(1) as roff, made from the commands' own definitions so that it cannot go stale.
std::string man_page(const std::vector<Command>& commands);

}  // namespace linksurvey::cli
