#pragma once

#include "rule_context.hpp"

// What the follow-ups, the link's counters and the node's other GPUs tell of a slow solo near copy.

namespace linksurvey::check {

struct Diagnosis {
  Limit limit = Limit::none;  ///< None where the run has nothing to go by
  std::string evidence;       ///< A sentence with no full stop
};

Diagnosis diagnose(const RuleContext& context, const ExaminedGpu& gpu);

/// Where a finding is about such a copy, adds the evidence, and suspects what that shows.
void add_diagnosis(const RuleContext& context, Finding& finding);

}  // namespace linksurvey::check
