#include "shortfall.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace linksurvey::check {
namespace {

/// What another test of the same GPU, slow by `deviations_to_support`, takes off the deviations needed.
constexpr double deviations_of_support = 1;
constexpr double deviations_to_support = 3;

Shortfall grade_against_peers(const Tolerance& tolerance, MetricId id, double measured, double expected,
                              double rel_stddev, double support = 0) {
  Shortfall shortfall{Severity::info, id, measured, expected, Reference::peers, "on its peers"};
  const double gap = 1 - shortfall.ratio();
  if (gap >= tolerance.warn && gap >= (deviations_to_warn - support) * rel_stddev)
    shortfall.severity = Severity::warn;
  if (gap >= tolerance.fail && gap >= (deviations_to_fail - support) * rel_stddev)
    shortfall.severity = Severity::fail;
  return shortfall;
}

bool another_test_is_slow(const RuleContext& context, const ExaminedGpu& gpu, const MetricKey& figure) {
  for (MetricId id = 0; id < metric_count; ++id) {
    const MetricKey& other = all_metrics()[id];
    if (other.test == figure.test || other.scope != Scope::solo || other.placement != figure.placement ||
        !(metric_sets().host_link & metric_sets().held_against_peers)[id])
      continue;
    const double gap = 1 - gpu.rates[id] / gpu.levels[id].rate;
    if (gap >= context.tolerance.warn && gap >= deviations_to_support * gpu.levels[id].rel_stddev)
      return true;
  }
  return false;
}

MetricId solo_counterpart(MetricId id) {
  MetricKey figure = all_metrics()[id];
  figure.scope = Scope::solo;
  if (figure.test == TestKind::soak) figure.test = TestKind::duplex;
  return metric_id(figure);
}

double socket_read_rate(const RuleContext& context, int socket) {
  const MetricId read = metric_id({.test = TestKind::host_memory, .variant = Variant::read});
  double rate = 0;
  for (const ExaminedMemory& memory : context.memories()) {
    if (memory.numa->socket == socket && memory.numa->memory_bytes > 0) rate += memory.rates[read];
  }
  return rate;
}

}  // namespace

void Shortfall::keep_worse(const Shortfall& other) {
  // Of two figures that are about as short, the earlier is the simpler to reproduce.
  constexpr double clearly_worse = 0.9;
  if (other.severity > severity ||
      (other.is_short() && other.severity == severity && other.ratio() < clearly_worse * ratio()))
    *this = other;
}

Finding finding_of_shortfall(FindingCode code, GpuList gpus, const Shortfall& shortfall) {
  const MetricKey& figure = all_metrics()[shortfall.figure];
  return {.code = code,
          .severity = shortfall.severity,
          .gpus = std::move(gpus),
          .seen = fmt::format("{} is {}, {:.0f}% under the {} {}", metric_name(figure),
                              rate_words(shortfall.measured), 100 * (1 - shortfall.ratio()),
                              rate_words(shortfall.expected), shortfall.source),
          .figure = figure,
          .measured = shortfall.measured,
          .expected = shortfall.expected,
          .reference = shortfall.reference};
}

Shortfall against_physics(const ExaminedGpu& gpu) {
  const double floor = results::physical_floor_share * gpu.link_rate();
  Shortfall worst;
  for (const MetricId id : metric_sets().solo_near_copies) {
    if (gpu.open_rate(id) < floor)
      worst.keep_worse({Severity::fail, id, gpu.rates[id], floor, Reference::physics, "floor of its link"});
  }
  return worst;
}

Shortfall against_level(const RuleContext& context, const ExaminedGpu& gpu, MetricId id, double allowance) {
  const double expected = gpu.levels[id].rate * allowance;
  const double gap = 1 - gpu.rates[id] / expected;
  if (!(gap >= context.tolerance.warn) || !metric_sets().held_against_peers[id]) return {};
  const bool supported = metric_sets().host_link[id] && another_test_is_slow(context, gpu, all_metrics()[id]);
  Shortfall shortfall = grade_against_peers(context.tolerance, id, gpu.rates[id], expected,
                                            gpu.levels[id].rel_stddev, supported ? deviations_of_support : 0);
  // One window whose own samples span the gap may have met a passing disturbance.
  if (shortfall.fails() && !supported && gpu.metrics->readings[id].spread > gap)
    shortfall.severity = Severity::warn;
  if (gpu.levels_from_own_node) shortfall.source = "of the node's other GPUs";
  if (allowance < 1) shortfall.source = "that its peers and its own near rate suggest";
  return shortfall;
}

Shortfall worst_against_levels(const RuleContext& context, const ExaminedGpu& gpu, const MetricSet& figures) {
  const MetricSet open = figures & ~gpu.explained & ~metric_sets().together;
  Shortfall worst;
  for (MetricId id = 0; id < metric_count; ++id) {
    if (open[id]) worst.keep_worse(against_level(context, gpu, id));
  }
  return worst;
}

Shortfall worst_solo_copy(const RuleContext& context, const ExaminedGpu& gpu) {
  Shortfall worst = against_physics(gpu);
  if (worst.is_short()) return worst;
  MetricSet copies;
  for (const MetricId id : metric_sets().solo_near_copies) copies.set(id);
  return worst_against_levels(context, gpu, copies);
}

double allowance_for(const RuleContext& context, const ExaminedGpu& gpu, MetricId id) {
  const double ratio = gpu.rates[id] / gpu.levels[id].rate;
  if (std::isnan(ratio)) return gpu.explained[id] ? 0 : 1;
  // Squared, because a cap or the other direction can hide a part of the loss from the figure itself.
  return ratio < 1 - context.tolerance.warn ? ratio * ratio : 1;
}

Shortfall total_against_levels(const RuleContext& context, std::span<const GpuPosition> gpus, MetricId id,
                               SoloLoss loss) {
  const MetricId alone = solo_counterpart(id);
  double measured = 0;
  double expected = 0;
  double rel_stddev = 0;
  bool allowed_for = false;
  for (const GpuPosition position : gpus) {
    const ExaminedGpu& gpu = context.gpus()[position];
    if (!gpu.levels[id].known() || std::isnan(gpu.open_rate(id))) continue;
    double allowance = 1;
    for (const ExaminedGpu& sharer : context.gpus()) {
      if (loss == SoloLoss::allowed_for && sharer.metrics->group == gpu.metrics->group)
        allowance = std::min(allowance, allowance_for(context, sharer, alone));
    }
    measured += gpu.rates[id];
    expected += gpu.levels[id].rate * allowance;
    rel_stddev = std::max<double>(rel_stddev, gpu.levels[id].rel_stddev);
    allowed_for = allowed_for || allowance < 1;
  }
  Shortfall shortfall = grade_against_peers(context.tolerance, id, measured, expected, rel_stddev);
  shortfall.source =
      allowed_for ? "that its peers and their own solo rates suggest in total" : "on its peers in total";
  return shortfall;
}

Shortfall worst_total(const RuleContext& context, std::span<const GpuPosition> gpus, const MetricSet& figures,
                      SoloLoss loss) {
  Shortfall worst;
  for (MetricId id = 0; id < metric_count; ++id) {
    const auto is_under_level = [&](GpuPosition position) {
      const ExaminedGpu& gpu = context.gpus()[position];
      return gpu.rates[id] <= (1 - context.tolerance.warn) * gpu.levels[id].rate;
    };
    if (figures[id] && std::ranges::any_of(gpus, is_under_level))
      worst.keep_worse(total_against_levels(context, gpus, id, loss));
  }
  return worst;
}

Shortfall memory_against_levels(const RuleContext& context, const ExaminedMemory& memory) {
  std::vector<Shortfall> rates;
  for (const Variant variant : {Variant::read, Variant::write, Variant::write_nt}) {
    const MetricId id = metric_id({.test = TestKind::host_memory, .variant = variant});
    const PeerStats& level = memory.levels[id];
    rates.push_back(
        grade_against_peers(context.tolerance, id, memory.rates[id], level.rate, level.rel_stddev));
  }
  std::ranges::stable_sort(rates, {}, &Shortfall::severity);
  return rates[1];
}

bool has_slow_memory(const RuleContext& context, int socket) {
  constexpr double gross_share = 0.6;
  const double own = socket_read_rate(context, socket);
  return std::ranges::any_of(context.memories(), [&](const ExaminedMemory& memory) {
    if (memory.numa->socket == socket) return memory_against_levels(context, memory).is_short();
    return own > 0 && own < gross_share * socket_read_rate(context, memory.numa->socket);
  });
}

std::vector<Cover> slow_memory_covers() {
  return {{Effect::explains, Reach::its_memory, metric_sets().all},
          {Effect::sets_aside, Reach::its_far_users, metric_sets().far}};
}

}  // namespace linksurvey::check
