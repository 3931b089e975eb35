#pragma once

#include <span>
#include <vector>

#include "rule_context.hpp"

namespace linksurvey::check {

/// The findings of one node's runs within one job, judged together. `runs` are in order of time.
std::vector<Finding> findings_of_job(std::span<const RuleContext> runs);

/// The failures of an earlier job that still stand, because the later one's runs did not test for them.
std::vector<Finding> failures_not_retested(const std::vector<Finding>& earlier, std::size_t gpus_then,
                                           std::span<const RuleContext> later);

}  // namespace linksurvey::check
