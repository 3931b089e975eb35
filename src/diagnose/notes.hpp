#pragma once

#include "linksurvey/check/table.hpp"
#include "linksurvey/diagnose/finding.hpp"

namespace linksurvey::diagnose {

/// Adds the findings that are for information only: shared uplinks, dips, and a small loss of a whole class.
void add_notes(const check::NodeTable& table, std::vector<Finding>& findings);

}  // namespace linksurvey::diagnose
