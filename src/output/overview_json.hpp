#pragma once

#include <nlohmann/json.hpp>

#include "linksurvey/compare/trend.hpp"

namespace linksurvey::output {

template <class Items, class Convert>
nlohmann::ordered_json json_list(const Items& items, Convert convert) {
  nlohmann::ordered_json list = nlohmann::ordered_json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

// The same in the JSON of `show`, `compare` and `check`. The report draws them from the last.

nlohmann::ordered_json groups_json(const std::vector<compare::GroupOverview>& groups);
nlohmann::ordered_json trends_json(const std::vector<compare::Trend>& trends);

}  // namespace linksurvey::output
