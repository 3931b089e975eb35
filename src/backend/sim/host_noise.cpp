#include "host_noise.hpp"

#include <algorithm>
#include <cmath>

#include "linksurvey/model/test_spec.hpp"

namespace linksurvey::sim {
namespace {

// The simulator deliberately shares none of these numbers with `check`. If it did, a simulation could never
// reveal a wrong assumption in `check`.

/// The scenario's `dips` is the chance that a dip begins in one round, and a round counts as this long.
constexpr double round_seconds = 0.04;
constexpr double max_dip_seconds = 10;
/// A dip multiplies a rate by a factor between these two.
constexpr double deepest_dip = 0.7;
constexpr double shallowest_dip = 0.9;

/// 3% of all rates get an extra loss on top of the normal scatter, of 1.5 standard deviations on average.
constexpr double tail_share = 0.03;
constexpr double tail_deviations = 1.5;

/// Returns the relative standard deviation of a test's rate between runs, as measured on one H200 on a quiet
/// host. The value for host memory is an assumption, because that host shared its memory with other guests.
double quiet_host_scatter(TestKind test) {
  switch (test) {
    case TestKind::duplex:
    case TestKind::kernel_duplex:
    case TestKind::beside:  // Assumed to be as in duplex, since it has not been measured.
      return 0.021;
    case TestKind::pipeline:
      return 0.035;
    case TestKind::pageable:
      return 0.06;
    case TestKind::host_memory:
      return 0.01;
    default:
      return 0.003;
  }
}

/// Returns an exponentially distributed number with the mean 1.
double exponential(Draw draw) { return -std::log(1 - draw.uniform()); }

}  // namespace

HostNoise::HostNoise(const Scenario& scenario, Draw node)
    : scatter_(scenario.scatter),
      dips_per_second_(scenario.dips / round_seconds),
      node_factor_(1 + scenario.node_noise * node.with("factor").normal()),
      dips_(node.with("dips").with(scenario.seed)) {}

double HostNoise::dip_factor(double seconds) const {
  if (dips_per_second_ == 0) return 1;
  // Time is cut into periods as long as the longest dip, each with its own random numbers. So any dip at this
  // moment began in the current period or in the one before.
  const auto present = static_cast<std::int64_t>(seconds / max_dip_seconds);
  double factor = 1;
  for (const std::int64_t period : {present - 1, present}) {
    const double period_start = static_cast<double>(period) * max_dip_seconds;
    Draw draw = dips_.with(static_cast<std::uint64_t>(period));
    // Go through the period's dips that have begun by now. The gaps between their starts are random.
    double start = period_start + exponential(draw) / dips_per_second_;
    while (start <= std::min(seconds, period_start + max_dip_seconds)) {
      // Draw the dip's length in rounds. The chance that it is at least n is 1/n.
      const double rounds = std::floor(1 / (1 - draw.with("length").uniform()));
      const double end = start + std::min(max_dip_seconds, rounds * round_seconds);
      if (seconds < end)
        factor = std::min(factor, std::lerp(deepest_dip, shallowest_dip, draw.with("depth").uniform()));
      draw = draw.with("next");
      start += exponential(draw) / dips_per_second_;
    }
  }
  return factor;
}

double HostNoise::factor(Draw gpu, const measure::Round& round) const {
  double factor = 1;
  if (scatter_ > 0) {
    const Draw draw = gpu.with("scatter").with(round.serial);
    // `extra_loss` and `draw.normal()` are both in standard deviations.
    const bool has_extra_loss = draw.with("tail").uniform() < tail_share;
    const double extra_loss = has_extra_loss ? tail_deviations * exponential(draw.with("depth")) : 0;
    factor += scatter_ * quiet_host_scatter(round.test) * (draw.normal() - extra_loss);
  }
  if (spec_of(round.test).crosses == Crosses::device_memory) return factor;
  const double middle_of_window = round.planned_start_seconds + round.window_seconds / 2;
  return factor * node_factor_ * dip_factor(middle_of_window);
}

}  // namespace linksurvey::sim
