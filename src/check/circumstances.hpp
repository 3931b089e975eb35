#pragma once

#include "rule_context.hpp"

// What the node's surroundings mean for its findings.

namespace linksurvey::check {

/// Turns each finding whose low figures were all taken beside others' load on the host into `disturbed`.
/// Returns those figures.
std::vector<Shortfall> blame_busy_host(const RuleContext& context, std::vector<Finding>& findings);

/// Names the settings in which a slow node differs from its class, and fits the advice to a virtual machine
/// or to confidential computing.
void fit_to_node(const RuleContext& context, Finding& finding);

/// The host's settings that may slow it, each as its name and its value, which may be empty.
std::vector<std::pair<std::string_view, std::string>> host_settings(const results::RunMetrics& run);

}  // namespace linksurvey::check
