#pragma once

#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::check {

inline constexpr int least_peers = 5;

/// What healthy nodes give for one figure at one position.
struct PeerStats {
  float rate = NAN;
  float rel_stddev = NAN;  ///< Relative standard deviation, widened for how few values stand behind it

  bool known() const { return !std::isnan(rate); }
};
using PeerStatsByMetric = std::array<PeerStats, results::metric_count>;

/// The rates that a class's nodes gave at one position.
struct PeerRates {
  std::array<std::vector<float>, results::metric_count> sound;  ///< Those that no finding accounts for
  std::array<int, results::metric_count> nodes{};               ///< That measured it, sound or not

  void add(const results::MetricValues& measured, const results::MetricValues& sound_rates);
};

/// A level for each figure that `least_nodes` measured. It holds while under half of them are slow. The
/// scatter is pooled over positions and like tests.
std::vector<PeerStatsByMetric> fit_peer_stats(std::vector<PeerRates> positions, int least_nodes);

}  // namespace linksurvey::check
