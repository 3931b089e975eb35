#include "peer_stats.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <tuple>

#include "in_halves.hpp"

namespace linksurvey::check {
namespace {

/// Values this close to the level always count as healthy.
constexpr double healthy_band = 0.05;
/// Wide, since real noise has a long tail that must count as scatter.
constexpr double healthy_deviations = 4;
constexpr int centring_passes = 4;

/// The values of one metric at one position, sorted.
struct LevelFit {
  std::span<const float> values;
  PeerStats* level;
  std::size_t healthy = 1;
};
/// Those of one test, scope and placement.
using Fits = std::vector<LevelFit>;

struct Scatter {
  double rel_stddev = 0;
  double freedom = 0;
};

float middle_of(std::span<const float> sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

float value_at_share(std::vector<float>& values, double share) {
  const auto chosen =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

float sorted_value_at(std::span<const float> values, double share) {
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size()))];
}

/// From the 40th percentile of the absolute deviations, so that up to half of the nodes may be slow. Of two
/// levels, one of the centres lies inside the larger.
Scatter rough_scatter(const Fits& fits) {
  constexpr double share = 0.4;
  constexpr double normal_deviation_at_share = 0.524;
  float least = INFINITY;
  std::vector<float> deviations;
  for (const double centre_share : {0.3, 0.7}) {
    deviations.clear();
    for (const LevelFit& fit : fits) {
      const float centre = sorted_value_at(fit.values, centre_share);
      for (const float value : fit.values) deviations.push_back(std::abs(value / centre - 1));
    }
    least = std::min(least, value_at_share(deviations, share));
  }
  return {least / normal_deviation_at_share};
}

/// Moves each level to the median of the values near it, and returns their scatter.
Scatter centre_on_healthy(Fits& fits, Scatter before) {
  const double band = std::max(healthy_band, healthy_deviations * before.rel_stddev);
  double squares = 0;
  double freedom = 0;
  for (LevelFit& fit : fits) {
    const std::span<const float> healthy(std::ranges::lower_bound(fit.values, fit.level->rate * (1 - band)),
                                         std::ranges::upper_bound(fit.values, fit.level->rate * (1 + band)));
    if (healthy.empty()) continue;
    fit.healthy = healthy.size();
    fit.level->rate = middle_of(healthy);
    for (const float value : healthy)
      squares += (value / fit.level->rate - 1) * (value / fit.level->rate - 1);
    freedom += static_cast<double>(healthy.size() - 1);
  }
  return {std::sqrt(squares / std::max(freedom, 1.0)), freedom};
}

/// Three nodes that are a tenth of their class, or two that are a quarter. One may be an oddity.
bool is_sizeable(std::size_t group, std::size_t all) {
  return (group >= 3 && 10 * group >= all) || (group >= 2 && 4 * group >= all);
}

/// Nothing makes a node faster than its hardware, so a faster group shows what the rest should give.
bool move_to_faster_groups(Fits& fits, double rel_stddev) {
  const double gap = std::max(healthy_band, deviations_of_a_gap * rel_stddev);
  bool moved = false;
  for (const LevelFit& fit : fits) {
    const std::span<const float> faster(std::ranges::upper_bound(fit.values, fit.level->rate * (1 + gap)),
                                        fit.values.end());
    if (!is_sizeable(faster.size(), fit.values.size())) continue;
    fit.level->rate = middle_of(faster);
    moved = true;
  }
  return moved;
}

void start_fit(PeerRates& rates, MetricId id, int least_nodes, PeerStats& level, Fits& fits) {
  if (std::ssize(rates.all[id]) < least_nodes) return;
  level.typical = value_at_share(rates.all[id], 0.5);
  std::vector<float>& values = rates.sound[id];
  if (std::ssize(values) <= least_nodes / 2) return;
  std::ranges::sort(values);
  level.rate = sorted_value_at(values, 0.6);
  fits.push_back({values, &level});
}

void fit_test(Fits& fits, TestKind test, Scope scope) {
  const double known = spec_of(test).scatter;
  Scatter scatter = rough_scatter(fits);
  // Slow nodes widen a rough guess. Where the test's own scatter sets the band, that is the better start.
  const bool known_is_telling = healthy_deviations * known > healthy_band;
  if (known_is_telling) scatter.rel_stddev = known;
  for (int pass = 0; pass < centring_passes; ++pass) scatter = centre_on_healthy(fits, scatter);
  // With nothing to lean on, a scatter from few values may be too low. A median of few is uncertain too.
  const auto widened = [&] {
    return std::max(known,
                    scatter.rel_stddev * (known_is_telling ? 1 : 1 + 3 / std::max(scatter.freedom, 1.0)));
  };
  // GPUs that run at once also gain where a neighbour is slow.
  if (scope == Scope::solo && move_to_faster_groups(fits, widened()))
    scatter = centre_on_healthy(fits, scatter);
  for (const LevelFit& fit : fits)
    fit.level->rel_stddev =
        static_cast<float>(widened() * std::sqrt(1 + 1.5 / static_cast<double>(fit.healthy)));
}

}  // namespace

void PeerRates::add(const MetricValues& rates, const MetricSet& unsound) {
  for (MetricId id = 0; id < metric_count; ++id) {
    if (std::isnan(rates[id])) continue;
    all[id].push_back(rates[id]);
    if (!unsound[id] && rates[id] > 0 && std::isfinite(rates[id])) sound[id].push_back(rates[id]);
  }
}

std::vector<PeerStatsByMetric> fit_peer_stats(std::vector<PeerRates> positions, int least_nodes) {
  std::vector<PeerStatsByMetric> levels(positions.size());
  std::map<std::tuple<TestKind, Scope, Placement>, std::vector<MetricId>> by_test;
  std::size_t nodes = 0;
  for (MetricId id = 0; id < metric_count; ++id) {
    const MetricKey& key = all_metrics()[id];
    if (std::ranges::all_of(positions, [&](const PeerRates& rates) { return rates.all[id].empty(); }))
      continue;
    by_test[{key.test, key.scope, key.placement}].push_back(id);
    nodes = std::max(nodes, positions.front().all[id].size());
  }
  for_each_in_halves(by_test.size(), nodes, [&](std::size_t index) {
    const auto& [key, metrics] = *std::next(by_test.begin(), static_cast<std::ptrdiff_t>(index));
    Fits fits;
    for (std::size_t position = 0; position < positions.size(); ++position) {
      for (const MetricId id : metrics)
        start_fit(positions[position], id, least_nodes, levels[position][id], fits);
    }
    if (!fits.empty()) fit_test(fits, std::get<TestKind>(key), std::get<Scope>(key));
  });
  return levels;
}

}  // namespace linksurvey::check
