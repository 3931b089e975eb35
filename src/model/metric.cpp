#include "linksurvey/model/metric.hpp"

#include <fmt/format.h>

namespace linksurvey::inline model {
namespace {

/// Returns a tuple by which the metrics that are simplest to reproduce sort first. An earlier element weighs
/// more. In each element, false sorts before true, near before far, and alone before together. The last
/// element is an address in `test_specs`, so ties follow the order of that list.
auto sort_key(const MetricKey& key) {
  const TestSpec& spec = spec_of(key.test);
  const bool needs_other_load = key.test == TestKind::beside;
  const bool stays_inside_gpu = spec.crosses == Crosses::device_memory;
  // A test with a single row in the schedule has only the scope `solo`.
  const bool runs_only_alone = std::ranges::count(test_schedule, key.test, &ScheduledTest::test) == 1;
  const bool is_pair = key.scope == Scope::pair;
  return std::tuple(needs_other_load, stays_inside_gpu, key.placement, runs_only_alone, is_pair, key.scope,
                    &spec);
}

/// Lists a key for each placement, variant and direction of each row of the schedule, sorted by `sort_key`.
/// The soak is not in the schedule, so its two keys are added at the end.
std::array<MetricKey, metric_count> list_metrics() {
  std::array<MetricKey, metric_count> keys;
  auto* next = keys.begin();
  for (const ScheduledTest& row : test_schedule) {
    for (const Placement placement : {Placement::near, Placement::far}) {
      if (placement == Placement::far && !row.far_from) continue;
      for (const Variant variant : row.variants()) {
        const bool each_way = spec_of(row.test).directions == Directions::each_way;
        if (each_way) {
          *next++ = {row.test, row.scope, placement, Direction::h2d, variant};
          *next++ = {row.test, row.scope, placement, Direction::d2h, variant};
        } else {
          *next++ = {row.test, row.scope, placement, Direction::none, variant};
        }
      }
    }
  }
  std::ranges::stable_sort(keys.begin(), next, std::ranges::less{}, sort_key);
  for (const Scope scope : {Scope::solo, Scope::node}) *next++ = {TestKind::soak, scope};
  return keys;
}

/// Returns a small number that is different for each key, for use as an index. Each field is one digit of it,
/// and the digit's base is the number of values of the field's enum.
constexpr std::size_t key_number(const MetricKey& key) {
  std::size_t number = 0;
  const auto append = [&](auto field) {
    number = number * enum_names(field).size() + static_cast<std::size_t>(field);
  };
  append(key.test);
  append(key.scope);
  append(key.placement);
  append(key.direction);
  append(key.variant);
  return number;
}

}  // namespace

const std::array<MetricKey, metric_count>& all_metrics() {
  static const auto keys = list_metrics();
  return keys;
}

std::optional<MetricId> find_metric(const MetricKey& key) {
  // This table maps each key number to its metric, or to `metric_count` if there is none.
  static const auto ids = [] {
    // The test is the highest digit of a key number, so all real keys have lower numbers than this one.
    const MetricKey past_the_last_key{static_cast<TestKind>(test_specs.size())};
    std::vector<MetricId> table(key_number(past_the_last_key), metric_count);
    for (MetricId id = 0; id < metric_count; ++id) table[key_number(all_metrics()[id])] = id;
    return table;
  }();
  const MetricId id = ids.at(key_number(key));
  return id < metric_count ? std::optional(id) : std::nullopt;
}

MetricId metric_id(const MetricKey& key) { return find_metric(key).value(); }

MetricKey metric_of(const Measurement& row) {
  const bool each_way = spec_of(row.test).directions == Directions::each_way;
  return {row.test, row.scope, row.placement, each_way ? row.direction : Direction::none, row.variant};
}

std::vector<Direction> row_directions(const MetricKey& key) {
  const TestSpec& spec = spec_of(key.test);
  if (spec.directions == Directions::both_ways) return {Direction::h2d, Direction::d2h};
  if (spec.crosses == Crosses::device_memory) return {Direction::d2d};
  return {key.direction};
}

std::string test_name(const MetricKey& key) {
  std::string name(name_of(key.test));
  if (key.variant != Variant::none) name += fmt::format(" {}", name_of(key.variant));
  // "duplex h2d" and "beside nic h2d" need their direction, but "device-copy memcpy" has only one.
  const bool direction_matters =
      key.variant == Variant::none || spec_of(key.test).directions == Directions::each_way;
  if (direction_matters && key.direction != Direction::none)
    name += fmt::format(" {}", name_of(key.direction));
  return name;
}

std::string metric_words(const MetricKey& key) {
  constexpr auto scopes = std::to_array<std::string_view>({"alone", "pair", "together"});
  return fmt::format("{} {} {}", test_name(key), scopes.at(static_cast<std::size_t>(key.scope)),
                     name_of(key.placement));
}

std::string metric_name(const MetricKey& key) {
  return fmt::format("{} {} {}", test_name(key), name_of(key.scope), name_of(key.placement));
}

}  // namespace linksurvey::inline model
