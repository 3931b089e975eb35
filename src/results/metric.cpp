#include "linksurvey/results/metric.hpp"

#include <fmt/format.h>

#include <cstdint>

namespace linksurvey::results {
namespace {

constexpr std::array<MetricKey, metric_count> list_figures() {
  using enum TestKind;
  std::array<MetricKey, metric_count> figures;
  std::size_t count = 0;
  for (const Placement placement : {Placement::near, Placement::far}) {
    const auto add_each_way = [&](TestKind test, Scope scope) {
      for (const Direction way : {Direction::h2d, Direction::d2h})
        figures[count++] = {test, scope, placement, way};
    };
    for (const Scope scope : {Scope::solo, Scope::node}) {
      add_each_way(copy, scope);
      figures[count++] = {duplex, scope, placement};
      for (const Variant variant : {Variant::serial, Variant::streams, Variant::staged})
        figures[count++] = {pipeline, scope, placement, Direction::none, variant};
    }
    add_each_way(copy, Scope::pair);
    for (const TestKind test : {kernel_copy, pageable, sweep, loaded_copy}) add_each_way(test, Scope::solo);
    for (const Variant variant : {Variant::read, Variant::write, Variant::write_nt})
      figures[count++] = {host_memory, Scope::solo, placement, Direction::none, variant};
  }
  for (const Variant variant : {Variant::memcpy, Variant::kernel, Variant::float3})
    figures[count++] = {device_copy, Scope::solo, Placement::near, Direction::none, variant};
  for (const Scope scope : {Scope::solo, Scope::node}) figures[count++] = {soak, scope};
  return figures;
}

constexpr std::array<MetricKey, metric_count> figure_table = list_figures();
static_assert(figure_table.back() == MetricKey{TestKind::soak, Scope::node}, "figure_count is too high");

/// The figure's fields as the digits of one number.
constexpr std::size_t figure_digits(const MetricKey& figure) {
  std::size_t number = 0;
  const auto append = [&](auto field) {
    number = number * enum_names(field).size() + static_cast<std::size_t>(field);
  };
  append(figure.test);
  append(figure.scope);
  append(figure.placement);
  append(figure.direction);
  append(figure.variant);
  return number;
}

constexpr auto figure_ids_by_digits = [] {
  constexpr auto past_last_test = static_cast<TestKind>(enum_names(TestKind{}).size());
  std::array<std::uint8_t, figure_digits({past_last_test})> ids{};
  ids.fill(metric_count);
  for (MetricId id = 0; id < metric_count; ++id) ids[figure_digits(figure_table[id])] = id;
  return ids;
}();

}  // namespace

const std::array<MetricKey, metric_count>& all_metrics() { return figure_table; }

std::optional<MetricId> find_metric(const MetricKey& figure) {
  const MetricId id = figure_ids_by_digits.at(figure_digits(figure));
  return id < metric_count ? std::optional(id) : std::nullopt;
}

MetricId metric_id(const MetricKey& figure) { return find_metric(figure).value(); }

MetricKey metric_of(const Measurement& row) {
  const bool no_direction =
      row.test == TestKind::duplex || row.test == TestKind::soak || row.test == TestKind::device_copy;
  return {row.test, row.scope, row.placement, no_direction ? Direction::none : row.direction, row.variant};
}

std::string metric_name(const MetricKey& figure) {
  const std::string_view detail =
      figure.variant == Variant::none ? name_of(figure.direction) : name_of(figure.variant);
  return fmt::format("{}{}{} {} {}", name_of(figure.test), detail.empty() ? "" : " ", detail,
                     name_of(figure.scope), name_of(figure.placement));
}

}  // namespace linksurvey::results
