#pragma once

#include "linksurvey/check/table.hpp"
#include "linksurvey/diagnose/finding.hpp"

namespace linksurvey::diagnose {

/// The findings on one table, worst first. Every check that does not pass is behind one of them, so the worst
/// has the node's status as its severity.
std::vector<Finding> findings_of(const check::FleetNode& node, const check::NodeTable& table,
                                 const check::Criteria* criteria);

}  // namespace linksurvey::diagnose
