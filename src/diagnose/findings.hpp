#pragma once

#include "linksurvey/check/table.hpp"
#include "linksurvey/diagnose/finding.hpp"

namespace linksurvey::diagnose {

/// Returns the findings on one table, worst first. They include waived findings and those that are only for
/// information. Every check that does not pass is behind a finding, so the worst has the node's status as its
/// severity.
std::vector<Finding> findings_of(const check::FleetNode& node, const check::NodeTable& table,
                                 const check::Criteria* criteria);

}  // namespace linksurvey::diagnose
