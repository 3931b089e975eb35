#pragma once

#include <set>
#include <string>
#include <string_view>

namespace linksurvey::site {

/// Whether a node with these features meets sbatch's --constraint. Throws InputError if that is malformed, or
/// has counts or square brackets, which speak of a whole job and not of each node.
bool meets_constraint(const std::set<std::string>& features, std::string_view constraint);

}  // namespace linksurvey::site
