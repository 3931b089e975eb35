#include "linksurvey/measure/test_table.hpp"

#include <algorithm>

namespace linksurvey::measure {
namespace {

bool is_wanted(const ScheduledTest& row, const Settings& settings, Placement placement) {
  const bool named = std::ranges::count(settings.tests, row.test) > 0;
  if (!settings.tests.empty() && !named) return false;
  // Naming `copy` does not add its pairs to a profile that leaves them out.
  if (settings.profile < row.near_from && (!named || row.scope == Scope::pair)) return false;

  const bool placement_named = std::ranges::count(settings.placements, placement) > 0;
  if (!settings.placements.empty() && !placement_named) return false;
  if (placement == Placement::near) return true;
  if (!row.far_from) return false;
  return settings.profile >= *row.far_from ||
         (placement_named && (named || row.far_from == Profile::standard));
}

}  // namespace

std::vector<ScheduledTest> rows_to_run(const Settings& settings, Placement placement) {
  std::vector<ScheduledTest> rows(test_schedule.begin(), test_schedule.end());
  std::erase_if(rows, [&](const ScheduledTest& row) { return !is_wanted(row, settings, placement); });
  return rows;
}

std::vector<Direction> step_directions(TestKind test) {
  if (spec_of(test).directions == Directions::each_way) return {Direction::h2d, Direction::d2h};
  return {spec_of(test).crosses == Crosses::device_memory ? Direction::d2d : Direction::none};
}

std::vector<Direction> row_directions(TestKind test, Direction direction) {
  if (spec_of(test).directions == Directions::both_ways) return {Direction::h2d, Direction::d2h};
  return {direction};
}

}  // namespace linksurvey::measure
