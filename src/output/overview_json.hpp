#pragma once

#include <nlohmann/json.hpp>

#include "linksurvey/compare/trend.hpp"

namespace linksurvey::output {

/// Returns a JSON array that holds `convert(item)` for each item.
template <class Items, class Convert>
nlohmann::ordered_json json_list(const Items& items, Convert convert) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

// These two return the lists of groups and of trends, so that they have the same form in the JSON of every
// command. The report draws them from `check --json`. docs/compare.md lists their keys.

nlohmann::ordered_json groups_json(const std::vector<compare::GroupOverview>& groups);
nlohmann::ordered_json trends_json(const std::vector<compare::Trend>& trends);

}  // namespace linksurvey::output
