#pragma once

#include "rule_context.hpp"

// What one run of a node can say about a finding of another.

namespace linksurvey::check {

/// A finding, and the run that gave it.
struct Item {
  Finding finding;
  const results::RunMetrics* run = nullptr;
  bool by_rates = false;  ///< It stands or falls with its shortfalls
};

/// Another chassis with other cards. Within a job, where nothing is repaired, other cards are enough.
bool is_other_machine(const results::RunMetrics& first, const results::RunMetrics& second);

/// What `run` measured for one of the item's shortfalls. NaN where it did not, or in an easier way.
double rate_in(const RuleContext& run, const Item& item, const Shortfall& shortfall);

/// Whether `run` would have had the item's finding, were it still there.
bool could_show(const RuleContext& run, const Item& item);

/// Whether `run` was asked for all that `other` was.
bool asks_for_all_of(const NodeRecord& run, const NodeRecord& other);

/// The options of `linksurvey run` that could show every failure and gap among the items.
std::string retest_options(const std::vector<Item>& items);

bool soaks_as_hard(const NodeRecord& run, const NodeRecord& other);

}  // namespace linksurvey::check
