#pragma once

#include <array>
#include <cmath>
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
using PeerStatsByMetric = std::array<PeerStats, metric_count>;

/// The rates that a class's nodes gave at one position.
struct PeerRates {
  std::array<std::vector<float>, metric_count> sound;  ///< Those that no finding accounts for
  std::array<int, metric_count> nodes{};               ///< That measured it, sound or not

  void add(const results::Readings& readings, const MetricValues& rates, const MetricSet& unsound);
};

/// A level for each metric that `least_nodes` measured. With d = rate / level - 1:
///   1. level = the 60th percentile, since faults only slow a node;
///   2. s = the 40th percentile of |d|, over 0.524, so that up to half of the nodes may be slow;
///   3. twice: level = the median, and s = the RMS of d, of the rates with |d| <= max(5%, 3 s);
///   4. rel_stddev = s (1 + 3 / degrees of freedom) sqrt(1 + 1.5 / n), for n such rates.
/// s is pooled over the positions, directions and variants of a test.
std::vector<PeerStatsByMetric> fit_peer_stats(std::vector<PeerRates> positions, int least_nodes);

}  // namespace linksurvey::check
