#pragma once

#include <nlohmann/json.hpp>

#include "linksurvey/compare/overview.hpp"

// The rates in `check --json`. The report draws them as they are, so that it cannot disagree with the
// verdict.

namespace linksurvey::output {

/// Adds "rates", which has the main metrics, and "neighbours", which counts the NICs and the drives on a
/// GPU's uplink. Each metric and each count is a list with one entry for each GPU. Both members are empty for
/// a node that never reported.
void add_node_rates(const diagnose::DecidingResults& deciding, nlohmann::ordered_json& node);

/// Adds the medians over a group's nodes: "medians" of each metric, and "copy_limit" and "copy_normal" of a
/// near copy alone. It also adds "together_cost_percent", which is what a GPU loses when all copy together.
void add_group_rates(const compare::GroupOverview& overview, const diagnose::Verdict& verdict,
                     nlohmann::ordered_json& group);

}  // namespace linksurvey::output
