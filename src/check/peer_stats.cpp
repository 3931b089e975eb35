#include "peer_stats.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace linksurvey::check {
namespace {

/// Values this close to the level always count as healthy.
constexpr double healthy_band = 0.05;
constexpr double healthy_deviations = 3;
/// A test with few values of its own borrows up to this many from the like tests.
constexpr double borrowed_freedom = 20;

/// The values of one figure at one position, sorted.
struct LevelFit {
  std::span<const float> values;
  PeerStats* level;
  std::size_t healthy = 0;
};

struct PooledScatter {
  double squares = 0;
  double freedom = 0;

  double variance() const { return freedom > 0 ? squares / freedom : 0; }
};

/// The fits of one test, scope and placement: all positions, directions and variants.
struct FitsOfTest {
  std::vector<LevelFit> fits;
  PooledScatter rel_stddev;
};

/// From the 40th percentile of the absolute deviations, so that up to half of the nodes may be slow.
double rough_scatter(const std::vector<LevelFit>& fits) {
  constexpr double share = 0.4;
  constexpr double normal_deviation_at_share = 0.524;
  std::vector<float> deviations;
  for (const LevelFit& fit : fits) {
    for (const float value : fit.values) deviations.push_back(std::abs(value / fit.level->rate - 1));
  }
  const auto chosen =
      deviations.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(deviations.size()));
  std::nth_element(deviations.begin(), chosen, deviations.end());
  return *chosen / normal_deviation_at_share;
}

/// Moves each level to the median of the values near it, and returns their scatter.
PooledScatter centre_on_healthy(std::vector<LevelFit>& fits, double rel_stddev) {
  const double band = std::max(healthy_band, healthy_deviations * rel_stddev);
  PooledScatter pooled;
  for (LevelFit& fit : fits) {
    const std::span<const float> healthy(std::ranges::lower_bound(fit.values, fit.level->rate * (1 - band)),
                                         std::ranges::upper_bound(fit.values, fit.level->rate * (1 + band)));
    if (healthy.empty()) continue;
    fit.healthy = healthy.size();
    fit.level->rate = (healthy[(healthy.size() - 1) / 2] + healthy[healthy.size() / 2]) / 2;
    for (const float value : healthy) pooled.squares += std::pow(value / fit.level->rate - 1, 2);
    pooled.freedom += static_cast<double>(healthy.size() - 1);
  }
  return pooled;
}

void set_scatters(FitsOfTest& test, const PooledScatter& like_tests) {
  const double borrowed = std::min(borrowed_freedom, like_tests.freedom - test.rel_stddev.freedom);
  const PooledScatter pooled{test.rel_stddev.squares + borrowed * like_tests.variance(),
                             test.rel_stddev.freedom + borrowed};
  // A scatter from few values may be too low, and a median of few is itself uncertain.
  const double rel_stddev = std::sqrt(pooled.variance()) * (1 + 3 / std::max(pooled.freedom, 1.0));
  for (const LevelFit& fit : test.fits)
    fit.level->rel_stddev =
        static_cast<float>(rel_stddev * std::sqrt(1 + 1.5 / static_cast<double>(fit.healthy)));
}

/// Tests that the link limits lend each other their scatter. Any other is a family of its own.
std::tuple<TestKind, Scope, Placement> test_family(std::tuple<TestKind, Scope, Placement> key) {
  TestKind& test = std::get<TestKind>(key);
  if (test == TestKind::duplex || test == TestKind::pipeline || test == TestKind::kernel_copy)
    test = TestKind::copy;
  return key;
}

}  // namespace

void PeerRates::add(const results::Readings& readings, const MetricValues& rates, const MetricSet& unsound) {
  for (MetricId id = 0; id < metric_count; ++id) {
    if (!std::isnan(readings[id].judged)) ++nodes[id];
    if (!unsound[id] && rates[id] > 0 && std::isfinite(rates[id])) sound[id].push_back(rates[id]);
  }
}

std::vector<PeerStatsByMetric> fit_peer_stats(std::vector<PeerRates> positions, int least_nodes) {
  std::vector<PeerStatsByMetric> levels(positions.size());
  std::map<std::tuple<TestKind, Scope, Placement>, FitsOfTest> tests;
  for (std::size_t position = 0; position < positions.size(); ++position) {
    for (MetricId id = 0; id < metric_count; ++id) {
      std::vector<float>& values = positions[position].sound[id];
      if (positions[position].nodes[id] < least_nodes || std::ssize(values) <= least_nodes / 2) continue;
      std::ranges::sort(values);
      // Faults only slow a node, so the search starts above the middle.
      levels[position][id].rate = values[values.size() * 6 / 10];
      const MetricKey& figure = all_metrics()[id];
      tests[{figure.test, figure.scope, figure.placement}].fits.push_back({values, &levels[position][id]});
    }
  }

  std::map<std::tuple<TestKind, Scope, Placement>, PooledScatter> families;
  for (auto& [key, test] : tests) {
    test.rel_stddev = centre_on_healthy(test.fits, rough_scatter(test.fits));
    test.rel_stddev = centre_on_healthy(test.fits, std::sqrt(test.rel_stddev.variance()));
    families[test_family(key)].squares += test.rel_stddev.squares;
    families[test_family(key)].freedom += test.rel_stddev.freedom;
  }
  for (auto& [key, test] : tests) set_scatters(test, families[test_family(key)]);
  return levels;
}

}  // namespace linksurvey::check
