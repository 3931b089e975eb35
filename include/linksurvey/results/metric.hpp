#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <optional>
#include <string>

#include "linksurvey/model/measurement.hpp"

namespace linksurvey::results {

/// A rate that can be judged. Duplex and soak are the sum of both directions, and a sweep is its largest
/// size.
struct MetricKey {
  TestKind test = TestKind::copy;
  Scope scope = Scope::solo;
  Placement placement = Placement::near;
  Direction direction = Direction::none;
  Variant variant = Variant::none;

  bool operator==(const MetricKey&) const = default;
};

/// A figure's place in `all_metrics`, and in every array of rates.
using MetricId = std::size_t;
inline constexpr std::size_t metric_count = 55;
using MetricSet = std::bitset<metric_count>;

const std::array<MetricKey, metric_count>& all_metrics();

/// Nothing for a combination that no test measures.
std::optional<MetricId> find_metric(const MetricKey& figure);

/// For a figure that is known to exist.
MetricId metric_id(const MetricKey& figure);

/// The figure that a row gives, or gives a part of.
MetricKey metric_of(const Measurement& row);

/// "copy h2d solo near", "pipeline staged node far".
std::string metric_name(const MetricKey& figure);

template <class Predicate>
MetricSet metrics_where(Predicate wanted) {
  MetricSet set;
  for (MetricId id = 0; id < metric_count; ++id) set[id] = wanted(all_metrics()[id]);
  return set;
}

}  // namespace linksurvey::results
