#include "host_noise.hpp"

#include <algorithm>
#include <cmath>

#include "linksurvey/model/test_spec.hpp"

namespace linksurvey::sim {
namespace {

/// Ten seconds.
constexpr double longest_dip_rounds = 250;
/// The dips of a longer run repeat.
constexpr std::uint32_t horizon_rounds = 10'000;
constexpr double deepest_dip = 0.7;
constexpr double shallowest_dip = 0.9;

/// This share of all rates loses more than normal scatter, by this many deviations on average.
constexpr double tail_share = 0.03;
constexpr double tail_deviations = 1.5;

double exponential(Draw draw) { return -std::log(1 - draw.uniform()); }

}  // namespace

HostNoise::HostNoise(const Scenario& scenario, Draw node)
    : scatter_(scenario.scatter), node_factor_(1 + scenario.node_noise * node.with("factor").normal()) {
  if (scenario.dips == 0) return;
  Draw draw = node.with("dips").with(scenario.seed);
  for (double round = -longest_dip_rounds; round < horizon_rounds; draw = draw.with(0)) {
    round += exponential(draw) / scenario.dips;
    // One dip in n lasts n rounds or more.
    const double rounds = std::min(longest_dip_rounds, std::floor(1 / (1 - draw.with(1).uniform())));
    dips_.push_back(
        {std::floor(round), rounds, std::lerp(deepest_dip, shallowest_dip, draw.with(2).uniform())});
  }
}

double HostNoise::factor(Draw gpu, const measure::Round& round) const {
  const TestSpec& spec = spec_of(round.test);
  double factor = 1;
  if (scatter_ > 0) {
    const Draw draw = gpu.with("scatter").with(round.serial);
    const double tail =
        draw.with("tail").uniform() < tail_share ? tail_deviations * exponential(draw.with("depth")) : 0;
    factor += scatter_ * spec.scatter * (draw.normal() - tail);
  }
  if (spec.crosses == Crosses::device_memory) return factor;
  const double serial = round.serial % horizon_rounds;
  double deepest = 1;
  for (const Dip& dip : dips_) {
    if (serial >= dip.first_round && serial < dip.first_round + dip.rounds)
      deepest = std::min(deepest, dip.factor);
  }
  return factor * deepest * node_factor_;
}

}  // namespace linksurvey::sim
