#pragma once

#include <map>
#include <string>

#include "linksurvey/check/table.hpp"

namespace linksurvey::check {

/// Lines for the `[[class]]` of a criteria file, each under the `quantity_name` of the checks that it is for.
using RetestCriteria = std::map<std::string, std::string>;

/// Returns the criteria with which the node, tested alone, gets the limits that it has failed here. Without
/// them such a test could pass, because it has neither the peers nor the site's criteria.
///
/// There are lines for rates, `hop`, `link` and `gpus`, such as `floors."copy h2d alone near" = 50.05`.
/// The line for `gpus` is there even if that check passed.
/// Criteria cannot state a limit for the sum of a pair or of a socket, so no line covers those.
RetestCriteria retest_criteria(const NodeTable& table);

}  // namespace linksurvey::check
