#pragma once

#include <nlohmann/json.hpp>

#include "linksurvey/compare/trend.hpp"

namespace linksurvey::output {

// The same in the JSON of `show`, `compare` and `check`. The report draws them from the last.

nlohmann::ordered_json groups_json(const std::vector<compare::GroupOverview>& groups);
nlohmann::ordered_json trends_json(const std::vector<compare::Trend>& trends);

}  // namespace linksurvey::output
