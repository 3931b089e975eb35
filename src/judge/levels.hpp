#pragma once

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "linksurvey/judge/digest.hpp"

namespace linksurvey {

inline constexpr int least_peers = 5;

/// What healthy nodes give for one figure at one position.
struct Level {
  float rate = NAN;
  float scatter = NAN;  ///< Relative standard deviation, widened for how few values stand behind it

  bool known() const { return !std::isnan(rate); }
};
using Levels = std::array<Level, figure_count>;

/// The rates that a class's nodes gave at one position.
struct PeerRates {
  std::array<std::vector<float>, figure_count> sound;  ///< Those that no finding accounts for
  std::array<int, figure_count> nodes{};               ///< That measured it, sound or not

  void add(const FigureValues& measured, const FigureValues& sound_rates);
};

/// A level for each figure that `least_nodes` measured. It holds while under half of them are slow. The
/// scatter is pooled over positions and like tests.
std::vector<Levels> fit_levels(std::vector<PeerRates> positions, int least_nodes);

}  // namespace linksurvey
