#include "shortfall.hpp"

#include <algorithm>

namespace linksurvey::check {
namespace {

/// A rate clears a limit where it is over it by this many deviations, so that noise does not carry a fault
/// across.
constexpr double deviations_of_clearance = 1.5;

Shortfall against_peers(const Tolerance& tolerance, MetricId id, double measured, double expected,
                        double rel_stddev) {
  Shortfall shortfall{Severity::info, id, measured, expected, Reference::peers, "on its peers"};
  const double gap = 1 - shortfall.ratio();
  const bool is_gap = gap >= tolerance.warn && gap >= deviations_of_a_gap * rel_stddev;
  if (!is_gap || !metric_sets().held_against_peers[id]) return shortfall;
  shortfall.severity = gap >= tolerance.fail ? Severity::fail : Severity::warn;
  const double limit = shortfall.fails() ? tolerance.fail - deviations_of_clearance * rel_stddev : 0;
  shortfall.clears_at = expected * (1 - std::max({limit, tolerance.warn, deviations_of_health * rel_stddev}));
  const double as_severe = expected * (1 - std::max(shortfall.fails() ? tolerance.fail : tolerance.warn,
                                                    deviations_of_a_gap * rel_stddev));
  shortfall.margin = std::max(0.0, shortfall.clears_at - as_severe);
  return shortfall;
}

Shortfall of_gpus(Shortfall shortfall, std::span<const GpuPosition> gpus) {
  if (shortfall.is_short()) shortfall.gpus.assign(gpus.begin(), gpus.end());
  return shortfall;
}

Shortfall of_memory(Shortfall shortfall, const ExaminedMemory& memory) {
  shortfall.numa = memory.numa->os_index;
  return shortfall;
}

Shortfall part_against_criteria(const RuleContext& context, const Examined& part, MetricId id) {
  const ClassCriteria* criteria = context.references.criteria;
  // Ranks that share a card each get a part of it.
  if (criteria == nullptr || (context.run.facts.node.share_gpu && metric_sets().together[id])) return {};
  const double rate = part.rates[id];
  const double floor = criteria->floors[id].at(part.place).value_or(unknown_quantity) * part.allowance(id);
  if (rate < floor)
    return {Severity::fail, id, rate, floor, Reference::criteria, "floor of the criteria", floor};
  const double expected =
      criteria->expected[id].at(part.place).value_or(unknown_quantity) * part.allowance(id);
  const auto [warn_under, fail_under] =
      std::pair(expected * (1 - context.tolerance.warn), expected * (1 - context.tolerance.fail));
  if (!(rate <= warn_under)) return {};
  constexpr std::string_view source = "that the criteria expect";
  if (rate <= fail_under)
    return {Severity::fail, id, rate, expected, Reference::criteria, source, fail_under};
  // Where a whole class lies near the line, chance alone puts some of its nodes across.
  const double typical = part.level(id).typical;
  if (typical > warn_under && rate > typical * (1 - context.tolerance.warn)) return {};
  return {Severity::warn, id, rate, expected, Reference::criteria, source, warn_under};
}

/// An uplink is slow only where its socket's total shows it: sockets too are shared unfairly.
Shortfall uplink_against_levels(const RuleContext& context, const ExaminedGpu& gpu, MetricId id) {
  if (!(gpu.rates[id] <= (1 - context.tolerance.warn) * gpu.level(id).rate)) return {};
  Shortfall own = total_against_levels(context, context.group_of(gpu), id, SoloLoss::counted);
  const Shortfall socket =
      total_against_levels(context, context.gpus_of_socket(gpu.record->socket), id, SoloLoss::counted);
  return socket.expected - socket.measured < (own.expected - own.measured) / 2 ? Shortfall{} : own;
}

Shortfall more_severe(Shortfall first, Shortfall second) {
  return std::move(second.severity > first.severity ? second : first);
}

/// The GPUs of a shortfall, or its NUMA node.
std::vector<const Examined*> parts_of(const RuleContext& context, const Shortfall& shortfall) {
  std::vector<const Examined*> parts;
  for (const ExaminedMemory& memory : context.memories()) {
    if (memory.numa->os_index == shortfall.numa) parts.push_back(&memory);
  }
  for (const GpuPosition gpu : shortfall.gpus) parts.push_back(&context.gpus()[gpu]);
  return parts;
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

Finding finding_of_shortfall(FindingCode code, GpuList gpus, const Shortfall& shortfall) {
  return {.code = code,
          .severity = shortfall.severity,
          .gpus = std::move(gpus),
          .seen = shortfall.words(),
          .figure = all_metrics()[shortfall.metric],
          .measured = shortfall.measured,
          .expected = shortfall.expected,
          .reference = shortfall.reference,
          .numa = shortfall.numa,
          .shortfalls = {shortfall}};
}

Shortfall against_floor(const ExaminedGpu& gpu, MetricId id, double floor, std::string_view source) {
  floor *= gpu.waived_shares[id];
  if (!(gpu.rates[id] < floor)) return {};
  return {Severity::fail, id, gpu.rates[id], floor, Reference::physics, source, floor, {gpu.position}};
}

Shortfall against_physics(const RuleContext& context, const ExaminedGpu& gpu, MetricId id) {
  const auto [h2d, d2h] = metric_sets().solo_near_copies;
  if (id != h2d && id != d2h && id != metric_sets().solo_near_duplex) return {};
  double floor = gpu.physical_floor();
  if (const ClassCriteria* criteria = context.references.criteria) {
    if (criteria->speaks_of(id)) return {};
    // Both ways together must move what one way must.
    if (id == metric_sets().solo_near_duplex)
      floor = std::min({floor, criteria->floors[h2d].at(gpu.place).value_or(floor),
                        criteria->expected[h2d].at(gpu.place).value_or(floor)});
  }
  return against_floor(gpu, id, floor, "floor of its link");
}

Shortfall against_level(const RuleContext& context, const ExaminedGpu& gpu, MetricId id, double share) {
  const PeerStats& level = gpu.level(id);
  // The node's other GPUs have the link that it has.
  const double allowance = gpu.levels_from_own_node ? gpu.waived_shares[id] : gpu.allowance(id);
  // Chance seldom puts both of two attempts even a smaller way out.
  const double sureness =
      gpu.metrics->readings[id].best_of_two ? deviations_of_health / deviations_of_a_gap : 1;
  Shortfall shortfall = against_peers(context.tolerance, id, gpu.rates[id], level.rate * allowance * share,
                                      level.rel_stddev * sureness);
  if (gpu.levels_from_own_node) shortfall.source = "of the node's other GPUs";
  if (allowance < 1) shortfall.source = "that its peers and its known state suggest";
  if (share < 1) shortfall.source = "that its peers and its own near rate suggest";
  return of_gpus(std::move(shortfall), {&gpu.position, 1});
}

Shortfall against_criteria(const RuleContext& context, const ExaminedGpu& gpu, MetricId id) {
  return of_gpus(part_against_criteria(context, gpu, id), {&gpu.position, 1});
}

Shortfall against_criteria(const RuleContext& context, const ExaminedMemory& memory, MetricId id) {
  return of_memory(part_against_criteria(context, memory, id), memory);
}

Shortfall against_all(const RuleContext& context, const ExaminedGpu& gpu, MetricId id) {
  if (std::isnan(gpu.rates[id])) return {};
  return more_severe(
      more_severe(against_physics(context, gpu, id), against_criteria(context, gpu, id)),
      metric_sets().together[id] ? uplink_against_levels(context, gpu, id) : against_level(context, gpu, id));
}

Shortfall against_all(const RuleContext& context, const ExaminedMemory& memory, MetricId id) {
  if (std::isnan(memory.rates[id])) return {};
  const Shortfall middle = memory_against_levels(context, memory, all_metrics()[id].placement);
  return more_severe(against_criteria(context, memory, id), middle.metric == id ? middle : Shortfall{});
}

Shortfall worst_solo_copy(const RuleContext& context, const ExaminedGpu& gpu) {
  Shortfall physics;
  Shortfall peers;
  for (const MetricId id : metric_sets().solo_near_copies) {
    if (gpu.explained[id]) continue;
    physics.keep_worse(against_physics(context, gpu, id));
    peers.keep_worse(against_level(context, gpu, id));
  }
  return physics.is_short() ? physics : peers;
}

double share_of_references(const RuleContext& context, const Shortfall& shortfall) {
  const MetricId id = shortfall.metric;
  double share = shortfall.ratio();
  for (const Examined* part : parts_of(context, shortfall)) {
    double reference = part->level(id).rate;
    if (const ClassCriteria* criteria = context.references.criteria)
      reference = std::fmax(reference, criteria->expected[id].at(part->place).value_or(0));
    share = std::fmin(share, part->rates[id] / reference / part->link_shares[id]);
  }
  return share;
}

double typical_rate(const RuleContext& context, const Shortfall& shortfall) {
  double rate = 0;
  for (const Examined* part : parts_of(context, shortfall)) rate += part->level(shortfall.metric).typical;
  return rate;
}

double allowance_for(const RuleContext& context, const ExaminedGpu& gpu, MetricId id) {
  const double ratio = gpu.rates[id] / gpu.level(id).rate;
  if (std::isnan(ratio)) return gpu.covered[id] ? 0 : 1;
  // Squared, because a cap or the other direction can hide a part of the loss from the rate itself.
  return ratio < 1 - context.tolerance.warn ? ratio * ratio : 1;
}

Shortfall total_against_levels(const RuleContext& context, std::span<const GpuPosition> gpus, MetricId id,
                               SoloLoss loss) {
  const MetricId alone = solo_counterpart(id);
  GpuList counted;
  double measured = 0;
  double expected = 0;
  double rel_stddev = 0;
  bool allowed_for = false;
  for (const GpuPosition position : gpus) {
    const ExaminedGpu& gpu = context.gpus()[position];
    if (!gpu.level(id).known() || std::isnan(loss == SoloLoss::counted ? gpu.rates[id] : gpu.open_rate(id)))
      continue;
    double allowance = gpu.allowance(id);
    for (const ExaminedGpu& sharer : context.gpus()) {
      if (loss == SoloLoss::allowed_for && sharer.metrics->group == gpu.metrics->group)
        allowance = std::min(allowance, allowance_for(context, sharer, alone));
    }
    counted.push_back(position);
    measured += gpu.rates[id];
    expected += gpu.level(id).rate * allowance;
    rel_stddev = std::max<double>(rel_stddev, gpu.level(id).rel_stddev);
    allowed_for = allowed_for || allowance < 1;
  }
  Shortfall shortfall = against_peers(context.tolerance, id, measured, expected, rel_stddev);
  shortfall.source =
      allowed_for ? "that its peers and their own solo rates suggest in total" : "on its peers in total";
  return of_gpus(std::move(shortfall), counted);
}

Shortfall worst_total(const RuleContext& context, std::span<const GpuPosition> gpus, const MetricSet& metrics,
                      SoloLoss loss) {
  Shortfall worst;
  for (MetricId id = 0; id < metric_count; ++id) {
    const auto is_under_level = [&](GpuPosition position) {
      const ExaminedGpu& gpu = context.gpus()[position];
      return gpu.open_rate(id) <= (1 - context.tolerance.warn) * gpu.level(id).rate;
    };
    if (metrics[id] && std::ranges::any_of(gpus, is_under_level))
      worst.keep_worse(total_against_levels(context, gpus, id, loss));
  }
  return worst;
}

Shortfall memory_against_levels(const RuleContext& context, const ExaminedMemory& memory,
                                Placement placement) {
  std::array<Shortfall, 3> rates;
  for (std::size_t index = 0; const Variant variant : spec_of(TestKind::host_memory).variants()) {
    const MetricId id =
        metric_id({.test = TestKind::host_memory, .placement = placement, .variant = variant});
    rates.at(index++) =
        against_peers(context.tolerance, id, memory.rates[id], memory.level(id).rate * memory.allowance(id),
                      memory.level(id).rel_stddev);
  }
  std::ranges::sort(rates, {}, [](const Shortfall& rate) { return std::pair(rate.severity, rate.metric); });
  return of_memory(rates[1], memory);
}

bool uplink_could_be_the_limit(const RuleContext& context, const GpuList& gpus, MetricId copy) {
  constexpr double no_gain = 1.1;
  double best_alone = 0;
  for (const GpuPosition gpu : gpus) best_alone = std::fmax(best_alone, context.gpus()[gpu].rates[copy]);
  for (const Scope scope : {Scope::pair, Scope::node}) {
    const MetricId id = metric_id({TestKind::copy, scope, Placement::near, all_metrics()[copy].direction});
    const auto has_run = [&](GpuPosition gpu) { return context.gpus()[gpu].rates[id] >= 0; };
    const auto first = std::ranges::find_if(gpus, has_run);
    if (first == gpus.end()) continue;
    const auto runners = scope == Scope::pair ? 2 : std::ranges::count_if(gpus, has_run);
    return static_cast<double>(runners) * context.gpus()[*first].rates[id] < no_gain * best_alone;
  }
  return true;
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
          {Effect::explains, Reach::its_far_users, metric_sets().far}};
}

}  // namespace linksurvey::check
