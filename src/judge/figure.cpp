#include "linksurvey/judge/figure.hpp"

#include <fmt/format.h>

#include <cstdint>

namespace linksurvey {
namespace {

constexpr std::array<Figure, figure_count> list_figures() {
  using enum TestKind;
  std::array<Figure, figure_count> figures;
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

constexpr std::array<Figure, figure_count> figure_table = list_figures();
static_assert(figure_table.back() == Figure{TestKind::soak, Scope::node}, "figure_count is too high");

/// The figure's fields as the digits of one number.
constexpr std::size_t figure_digits(const Figure& figure) {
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
  ids.fill(figure_count);
  for (FigureId id = 0; id < figure_count; ++id) ids[figure_digits(figure_table[id])] = id;
  return ids;
}();

}  // namespace

const std::array<Figure, figure_count>& all_figures() { return figure_table; }

std::optional<FigureId> find_figure(const Figure& figure) {
  const FigureId id = figure_ids_by_digits.at(figure_digits(figure));
  return id < figure_count ? std::optional(id) : std::nullopt;
}

FigureId figure_id(const Figure& figure) { return find_figure(figure).value(); }

Figure figure_of(const Measurement& row) {
  const bool no_direction =
      row.test == TestKind::duplex || row.test == TestKind::soak || row.test == TestKind::device_copy;
  return {row.test, row.scope, row.placement, no_direction ? Direction::none : row.direction, row.variant};
}

std::string figure_name(const Figure& figure) {
  const std::string_view detail =
      figure.variant == Variant::none ? name_of(figure.direction) : name_of(figure.variant);
  return fmt::format("{}{}{} {} {}", name_of(figure.test), detail.empty() ? "" : " ", detail,
                     name_of(figure.scope), name_of(figure.placement));
}

}  // namespace linksurvey
