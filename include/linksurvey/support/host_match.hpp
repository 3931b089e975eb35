#pragma once

#include <string>
#include <vector>

namespace linksurvey::inline support {

/// Returns `listed` with each name spelled as in `known`. Letter case is ignored, and so is a domain that
/// only one of the two names has: "GPU01.example.org" becomes "gpu01". A name with no match is left as it is.
/// So is a name whose host part occurs in two names of `known`, or with two domains in `listed`.
std::vector<std::string> match_hosts(std::vector<std::string> listed, const std::vector<std::string>& known);

}  // namespace linksurvey::inline support
