#pragma once

#include <array>
#include <bitset>
#include <cmath>
#include <optional>
#include <string>

#include "linksurvey/model/measurement.hpp"
#include "linksurvey/model/test_spec.hpp"

namespace linksurvey::inline model {

/// Identifies one rate of a GPU or of a NUMA node. The direction is set only for tests that measure upload
/// and download separately.
struct MetricKey {
  TestKind test = TestKind::copy;
  Scope scope = Scope::solo;
  Placement placement = Placement::near;
  Direction direction = Direction::none;
  Variant variant = Variant::none;

  auto operator<=>(const MetricKey&) const = default;
};

/// The number of metrics. It must match the keys that `list_metrics` in metric.cpp makes.
inline constexpr std::size_t metric_count = [] {
  std::size_t count = 2;  // The soak is not in the schedule. It has one metric alone and one together.
  for (const ScheduledTest& row : test_schedule) {
    const std::size_t placements = row.far_from ? 2 : 1;
    const std::size_t directions = spec_of(row.test).directions == Directions::each_way ? 2 : 1;
    count += placements * row.variants().size() * directions;
  }
  return count;
}();

/// A metric's index in `all_metrics`, and in every array of rates.
using MetricId = std::size_t;
using MetricSet = std::bitset<metric_count>;

/// One number for each metric, or NaN. They are floats to save memory, because a fleet has millions of them.
struct MetricValues : std::array<float, metric_count> {
  MetricValues() { fill(NAN); }
};

/// Every metric. Those that are simplest to reproduce come first.
const std::array<MetricKey, metric_count>& all_metrics();

/// Returns the key's index in `all_metrics`, or nothing if no test measures that combination.
std::optional<MetricId> find_metric(const MetricKey& key);
/// Like `find_metric`, for a key that is known to be valid. It throws otherwise.
MetricId metric_id(const MetricKey& key);

/// Returns the metric that a row belongs to. A metric may have several rows: the upload row and the download
/// row of duplex give the same key, whose direction is `none`.
MetricKey metric_of(const Measurement& row);
/// Returns the direction of each measurement that is stored for this metric on one GPU. For example, duplex
/// has `h2d` and `d2h`, device-copy has `d2d`, and a pipeline has `none`.
std::vector<Direction> row_directions(const MetricKey& key);

/// Returns the test with its variant and direction, but without scope and placement. Examples are "copy h2d"
/// and "pipeline staged".
std::string test_name(const MetricKey& key);
/// The name in files and exports, such as "copy h2d solo near" or "pipeline staged node far".
std::string metric_name(const MetricKey& key);

/// The name in text for people, such as "copy h2d alone near" or "pipeline staged together far".
std::string metric_words(const MetricKey& key);

/// Returns the set of the metrics for whose key `wanted` returns true.
template <class Predicate>
MetricSet metrics_where(Predicate wanted) {
  MetricSet set;
  for (MetricId id = 0; id < metric_count; ++id) set[id] = wanted(all_metrics()[id]);
  return set;
}

}  // namespace linksurvey::inline model
