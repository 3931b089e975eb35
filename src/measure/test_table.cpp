#include "linksurvey/measure/test_table.hpp"

#include <algorithm>

namespace linksurvey::measure {
namespace {

std::vector<TestRow> test_table() {
  using enum Profile;
  using enum Scope;
  using enum TestKind;
  const std::vector each_way{Direction::h2d, Direction::d2h};
  const std::vector no_direction{Direction::none};
  const std::vector pipelines{Variant::transfers, Variant::serial, Variant::streams, Variant::staged};
  return {
      {copy, solo, quick, standard, each_way},
      {duplex, solo, quick, standard},
      {copy, node, quick, standard, each_way},
      {duplex, node, quick, standard},
      {copy, pair, standard, full, each_way},
      {pipeline, solo, standard, standard, no_direction, pipelines},
      {pipeline, node, standard, standard, no_direction, pipelines},
      {kernel_copy, solo, standard, full, each_way},
      {device_copy,
       solo,
       standard,
       std::nullopt,
       {Direction::d2d},
       {Variant::memcpy, Variant::kernel, Variant::float3}},
      {pageable, solo, standard, full, each_way},
      {host_memory, solo, standard, full, no_direction, {Variant::read, Variant::write, Variant::write_nt}},
      {sweep, solo, full, full, each_way},
      {loaded_copy, solo, full, full, each_way},
  };
}

bool is_wanted(const TestRow& row, const Settings& settings, Placement placement) {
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

std::vector<TestRow> rows_to_run(const Settings& settings, Placement placement) {
  std::vector<TestRow> rows = test_table();
  std::erase_if(rows, [&](const TestRow& row) { return !is_wanted(row, settings, placement); });
  return rows;
}

std::vector<Direction> figure_directions(TestKind test, Direction direction) {
  if (test == TestKind::duplex || test == TestKind::soak) return {Direction::h2d, Direction::d2h};
  return {direction};
}

}  // namespace linksurvey::measure
