#pragma once

#include <optional>
#include <vector>

#include "linksurvey/measure/settings.hpp"
#include "linksurvey/model/test_spec.hpp"

namespace linksurvey::measure {

/// The rows that the settings ask for at that placement, in running order. The soak is not among them.
std::vector<ScheduledTest> rows_to_run(const Settings& settings, Placement placement);

/// A test has a step for each.
std::vector<Direction> step_directions(TestKind test);

/// The directions that a step has rows for: both where they run at once, else its own.
std::vector<Direction> row_directions(TestKind test, Direction direction);

}  // namespace linksurvey::measure
