#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <optional>
#include <string>

#include "linksurvey/model/measurement.hpp"

namespace linksurvey {

/// A rate that can be judged. Duplex and soak are the sum of both directions, and a sweep is its largest
/// size.
struct Figure {
  TestKind test = TestKind::copy;
  Scope scope = Scope::solo;
  Placement placement = Placement::near;
  Direction direction = Direction::none;
  Variant variant = Variant::none;

  bool operator==(const Figure&) const = default;
};

/// A figure's place in `all_figures`, and in every array of rates.
using FigureId = std::size_t;
inline constexpr std::size_t figure_count = 55;
using FigureSet = std::bitset<figure_count>;

const std::array<Figure, figure_count>& all_figures();

/// Nothing for a combination that no test measures.
std::optional<FigureId> find_figure(const Figure& figure);

/// For a figure that is known to exist.
FigureId figure_id(const Figure& figure);

/// The figure that a row gives, or gives a part of.
Figure figure_of(const Measurement& row);

/// "copy h2d solo near", "pipeline staged node far".
std::string figure_name(const Figure& figure);

template <class Predicate>
FigureSet figures_where(Predicate wanted) {
  FigureSet set;
  for (FigureId id = 0; id < figure_count; ++id) set[id] = wanted(all_figures()[id]);
  return set;
}

}  // namespace linksurvey
