#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "linksurvey/results/run_metrics.hpp"

namespace linksurvey::check {

inline constexpr int least_peers = 5;

/// How far outside the peers' scatter a gap has to be, in standard deviations. A node has about a hundred
/// figures, and the few that this lets through by chance do not repeat.
inline constexpr double deviations_of_a_gap = 4.5;

/// What healthy nodes give for one figure at one position.
struct PeerStats {
  float rate = NAN;
  float rel_stddev = NAN;  ///< Relative standard deviation, widened for how few values stand behind it
  float typical = NAN;     ///< The median of all nodes, slow or not

  bool known() const { return !std::isnan(rate); }
};
using PeerStatsByMetric = std::array<PeerStats, metric_count>;

/// The rates that a class's nodes gave at one position.
struct PeerRates {
  std::array<std::vector<float>, metric_count> all;
  std::array<std::vector<float>, metric_count> sound;  ///< Those that no finding accounts for

  void add(const MetricValues& rates, const MetricSet& unsound);
};

/// A level for each metric that `least_nodes` measured. With d = rate / level - 1:
///   1. level = the 60th percentile, since faults only slow a node;
///   2. s = k, the test's known scatter, or where that is small the 40th percentile of the deviations from
///   the 30th
///      or 70th percentile, whichever is less, over 0.524;
///   3. four times: level = the median, and s = the RMS of d, of the n rates with |d| <= max(5%, 4 s);
///   4. for solo rates, where a sizeable group is over level (1 + max(5%, 4.5 s)), step 3 from that group's
///   median;
///   5. rel_stddev = max(k, s) sqrt(1 + 1.5 / n), where s is widened by 3 / degrees of freedom if k is small.
/// s is pooled over the positions, directions and variants of a test.
std::vector<PeerStatsByMetric> fit_peer_stats(std::vector<PeerRates> positions, int least_nodes);

}  // namespace linksurvey::check
