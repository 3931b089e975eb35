#pragma once

#include <optional>
#include <vector>

#include "linksurvey/measure/settings.hpp"

namespace linksurvey::measure {

/// One test at one scope. Each of its variants and directions is a step of the plan.
struct TestRow {
  TestKind test;
  Scope scope;
  Profile near_from;
  std::optional<Profile> far_from;  ///< None where the test has no far form
  std::vector<Direction> directions{Direction::none};
  std::vector<Variant> variants{Variant::none};
};

/// The rows that the settings ask for at that placement, in running order. The soak is not among them.
std::vector<TestRow> rows_to_run(const Settings& settings, Placement placement);

/// The directions that a step has figures for: both for duplex and soak, else its own.
std::vector<Direction> figure_directions(TestKind test, Direction direction);

}  // namespace linksurvey::measure
