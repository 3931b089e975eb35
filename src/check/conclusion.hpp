#pragma once

#include "rule_context.hpp"

// What is done with all of a run's findings alike, once the rules have named them.

namespace linksurvey::check {

/// Gives each finding the low rates that it answers for, and the severity of the worst.
void attach_shortfalls(const RuleContext& context, std::vector<Finding>& findings);

/// Whether more than one moment speaks for a finding's failing rates: independent ones agree, or one was as
/// slow when it was measured again, or all through a soak, or on most of the class.
bool is_confirmed(const RuleContext& context, const Finding& finding);

/// What most of the class shares suspects a setting, and is one finding for all of a node's GPUs.
void blame_class(const RuleContext& context, std::vector<Finding>& findings);

}  // namespace linksurvey::check
