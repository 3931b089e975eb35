#pragma once

#include "limits.hpp"

namespace linksurvey::check {

/// Adds a check for everything that was measured on the node's present parts, or that should have been.
void add_rate_checks(const Context& context, std::vector<Check>& checks);

}  // namespace linksurvey::check
