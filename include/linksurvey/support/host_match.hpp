#pragma once

#include <string>
#include <vector>

namespace linksurvey::inline support {

/// `listed`, with each name spelled as the one in `known` that it stands for: the same in another letter
/// case, or with or without its domain. A name that fits none, or that is ambiguous, stays as it is.
std::vector<std::string> match_hosts(std::vector<std::string> listed, const std::vector<std::string>& known);

}  // namespace linksurvey::inline support
