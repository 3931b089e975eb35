// Rules on what several GPUs have in common: an uplink, a socket's memory, the link between sockets.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "finding_specs.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// Every set of several cards behind one link, by topology or by measurement. The largest come first.
std::vector<GpuList> uplink_candidates(const RuleContext& context) {
  std::set<GpuList> sets;
  for (const ExaminedGpu& gpu : context.gpus()) {
    if (gpu.metrics->group == gpu.position) sets.insert(context.group_of(gpu));
    for (const Hop* hop : gpu.path.hops) {
      if (hop->depth == 0) continue;
      sets.insert(context.gpus_where([&](const ExaminedGpu& other) {
        return std::ranges::count(other.path.hops, hop->lower_pci, &Hop::lower_pci) > 0;
      }));
    }
  }
  for (const SharingGroup& group : context.run.sharing) sets.insert(group.gpus);
  std::vector<GpuList> candidates;
  std::ranges::copy_if(sets, std::back_inserter(candidates), [&](const GpuList& gpus) {
    return context.gpus()[gpus.front()].record->pci != context.gpus()[gpus.back()].record->pci;
  });
  std::ranges::stable_sort(candidates, std::greater(), [](const GpuList& gpus) { return gpus.size(); });
  return candidates;
}

/// The lowest hop that all of them pass.
std::optional<HopAtFault> common_hop(const RuleContext& context, const GpuList& gpus) {
  for (const Hop* hop : context.gpus()[gpus.front()].path.hops) {
    const auto passes = [&](GpuPosition gpu) {
      return std::ranges::count(context.gpus()[gpu].path.hops, hop->lower_pci, &Hop::lower_pci) > 0;
    };
    if (std::ranges::all_of(gpus, passes))
      return HopAtFault{hop->lower_pci, hop->upper_pci, hop->loaded,
                        weaker_link(hop->lower_supported, hop->upper_supported)};
  }
  return std::nullopt;
}

Shortfall uplink_slow_alone(const RuleContext& context, const GpuList& gpus) {
  const auto [h2d, d2h] = metric_sets().solo_near_copies;
  Shortfall fastest;
  Severity worst = Severity::info;
  int judged = 0;
  for (const GpuPosition position : gpus) {
    const ExaminedGpu& gpu = context.gpus()[position];
    if (std::isnan(gpu.open_rate(h2d)) && std::isnan(gpu.open_rate(d2h))) continue;
    const Shortfall copy = worst_solo_copy(context, gpu);
    if (!copy.is_short()) return {};
    worst = std::max(worst, copy.severity);
    if (judged++ == 0 || copy.measured > fastest.measured) fastest = copy;
  }
  if (judged < 2 || !uplink_could_be_the_limit(context, gpus, fastest.metric)) return {};
  fastest.severity = worst;
  return fastest;
}

/// An uplink that is wider than one GPU's link can lose much before a GPU alone notices.
Shortfall uplink_slow_together(const RuleContext& context, const GpuList& gpus) {
  const ExaminedGpu& first = context.gpus()[gpus.front()];
  if (gpus != context.group_of(first)) return {};
  const MetricSet near = metric_sets().node_scope & ~metric_sets().far & ~metric_sets().pipeline;
  Shortfall total = worst_total(context, gpus, near);
  if (!total.fails()) return {};
  // Two GPUs are too few to exhaust a socket, so slow pairs point at their uplink.
  if (worst_total(context, gpus, metric_sets().together & ~metric_sets().node_scope & ~metric_sets().far)
          .is_short())
    return total;

  GpuList others = context.gpus_of_socket(first.record->socket);
  std::erase_if(others, [&](GpuPosition gpu) { return std::ranges::binary_search(gpus, gpu); });
  const Shortfall rest = total_against_levels(context, others, total.metric);
  // Where the others gained what these lost, the socket was only shared unfairly.
  const bool lost = rest.measured - rest.expected < (total.expected - total.measured) / 2;
  return rest.ratio() > 1 - context.tolerance.warn && lost ? total : Shortfall{};
}

void report_slow_uplink(RuleContext& context, const GpuList& gpus, const Shortfall& shortfall) {
  const bool alone = all_metrics()[shortfall.metric].scope == Scope::solo;
  Finding finding = finding_of_shortfall(FindingCode::uplink_slow, gpus, shortfall);
  finding.hop = common_hop(context, gpus);
  finding.seen = fmt::format("all GPUs behind {} are slow{}: {}",
                             finding.hop ? "the uplink of " + finding.hop->lower_pci : "one hidden uplink",
                             alone ? "" : " together", finding.seen);
  std::vector<Cover> more;
  for (const GpuPosition gpu : gpus) {
    // One that is far slower than the uplink allows has a fault of its own too.
    if (alone && !(context.gpus()[gpu].rates[shortfall.metric] < 0.8 * shortfall.measured))
      more.push_back({Effect::explains, Reach::its_gpus, metric_sets().host_link, {gpu}});
  }
  context.report(std::move(finding), more);
}

Shortfall socket_slow_together(const RuleContext& context, int socket, const GpuList& gpus) {
  const MetricSet near = metric_sets().node_scope & ~metric_sets().far & ~metric_sets().pipeline;
  Shortfall total = worst_total(context, gpus, near);
  const auto fails_too = [&](const ExaminedMemory& memory) {
    return memory.numa->socket == socket && memory_against_levels(context, memory).fails();
  };
  if (std::ranges::none_of(context.memories(), fails_too)) {
    // One slow GPU lowers the total too.
    const auto is_slow = [&](GpuPosition gpu) {
      return total_against_levels(context, {&gpu, 1}, total.metric).ratio() < 1 - context.tolerance.warn;
    };
    return total.is_short() && 2 * std::ranges::count_if(gpus, is_slow) > std::ssize(gpus) ? total
                                                                                           : Shortfall{};
  }

  // With the memory known to be slow, any loss counts of the GPUs whose copies are fine alone.
  GpuList fine_alone = gpus;
  std::erase_if(fine_alone, [&](GpuPosition gpu) {
    return std::ranges::any_of(context.group_of(context.gpus()[gpu]), [&](GpuPosition sharer) {
      const auto is_slow = [&](MetricId copy) {
        return allowance_for(context, context.gpus()[sharer], copy) < 1;
      };
      return std::ranges::any_of(metric_sets().solo_near_copies, is_slow);
    });
  });
  total.keep_worse(worst_total(context, fine_alone, near, SoloLoss::counted));
  if (total.is_short()) total.severity = Severity::fail;
  return total;
}

/// Memory that is slow enough also holds down one GPU alone, to about what all of them get.
std::vector<Cover> starved_socket_covers(const RuleContext& context, const GpuList& gpus) {
  const MetricId together = metric_id({TestKind::duplex, Scope::node});
  const MetricId copies = metric_id({TestKind::copy, Scope::node, Placement::near, Direction::h2d});
  double capacity = 0;
  for (const GpuPosition gpu : gpus)
    capacity +=
        std::fmax(0, std::fmax(context.gpus()[gpu].rates[together], context.gpus()[gpu].rates[copies]));
  std::vector<Cover> covers = slow_memory_covers();
  const MetricSet near = metric_sets().host_link & ~metric_sets().far;
  for (const GpuPosition gpu : gpus) {
    MetricSet capped;
    for (MetricId id = 0; id < metric_count; ++id)
      capped[id] = near[id] && context.gpus()[gpu].rates[id] > 0.85 * capacity;
    if (capped.any())
      covers.push_back({Effect::explains, Reach::its_gpus, capped | (near & metric_sets().pipeline), {gpu}});
  }
  return covers;
}

Shortfall slow_far_alone(const RuleContext& context, const ExaminedGpu& gpu) {
  Shortfall worst;
  for (MetricId id = 0; id < metric_count; ++id) {
    MetricKey near = all_metrics()[id];
    if (near.placement != Placement::far || near.scope != Scope::solo || !metric_sets().host_link[id])
      continue;
    near.placement = Placement::near;
    if (std::isnan(gpu.rates[metric_id(near)]) || gpu.has(FindingCode::unstable)) continue;
    worst.keep_worse(against_level(context, gpu, id, allowance_for(context, gpu, metric_id(near))));
  }
  return worst;
}

bool far_memory_is_slow(const RuleContext& context, const ExaminedGpu& gpu) {
  const auto& nodes = context.run.facts.numa_nodes;
  const auto far = std::ranges::find(nodes, gpu.record->far_numa, &NumaNode::os_index);
  return far != nodes.end() && has_slow_memory(context, far->socket);
}

/// All far traffic crosses the link between the sockets, so one GPU of many is slow for another reason.
bool is_socket_link_plausible(const RuleContext& context, const std::set<GpuPosition>& slow) {
  return 2 * slow.size() >= context.gpus_of_socket(context.gpus()[*slow.begin()].record->socket).size();
}

void find_slow_uplinks(RuleContext& context) {
  for (const GpuList& gpus : uplink_candidates(context)) {
    Shortfall shortfall = uplink_slow_alone(context, gpus);
    if (!shortfall.fails()) shortfall = uplink_slow_together(context, gpus);
    if (shortfall.fails() && !has_slow_memory(context, context.gpus()[gpus.front()].record->socket))
      report_slow_uplink(context, gpus, shortfall);
  }
}

void find_slow_sockets(RuleContext& context) {
  for (const int socket : context.sockets()) {
    const GpuList gpus = context.gpus_of_socket(socket);
    if (gpus.size() < 2) continue;
    const Shortfall total = socket_slow_together(context, socket, gpus);
    if (!total.fails()) continue;
    const auto is_slow_alone = [&](GpuPosition gpu) {
      return context.gpus()[gpu].explained[metric_sets().solo_near_copies[0]];
    };
    if (std::ranges::all_of(gpus, is_slow_alone)) continue;
    Finding finding = finding_of_shortfall(FindingCode::socket_slow, gpus, total);
    finding.seen = fmt::format("the GPUs of socket {} are slow together: {}{}", socket, finding.seen,
                               has_slow_memory(context, socket) ? "; its host memory is slow too" : "");
    context.report(std::move(finding), starved_socket_covers(context, gpus));
  }
}

void find_slow_far(RuleContext& context) {
  Shortfall worst;
  std::set<GpuPosition> slow;
  const auto note = [&](const Shortfall& shortfall, const GpuList& gpus) {
    // Slow memory is found as that, and not again from the other socket.
    if (!shortfall.is_short() || far_memory_is_slow(context, context.gpus()[gpus.front()])) return;
    worst.keep_worse(shortfall);
    slow.insert(gpus.begin(), gpus.end());
  };
  for (const ExaminedGpu& gpu : context.gpus()) note(slow_far_alone(context, gpu), {gpu.position});
  for (const int socket : context.sockets()) {
    const GpuList gpus = context.gpus_of_socket(socket);
    if (!worst_total(context, gpus, metric_sets().node_scope & ~metric_sets().far).is_short())
      note(worst_total(context, gpus, metric_sets().node_scope & metric_sets().far), gpus);
  }
  if (!worst.fails() || !is_socket_link_plausible(context, slow)) return;
  Finding finding = finding_of_shortfall(FindingCode::far_slow, {slow.begin(), slow.end()}, worst);
  finding.limit = Limit::socket_link;
  const MetricValues& rates = context.gpus()[*slow.begin()].rates;
  const MetricId latency = metric_id({TestKind::latency});
  if (rates[latency] > 0 && rates[far_counterpart(latency)] > 0) {
    finding.seen += fmt::format("; a read takes GPU {} {:.0f} ns from near memory, and {:.0f} ns from far",
                                *slow.begin(), 1e9 * latency_seconds_of(rates[latency]),
                                1e9 * latency_seconds_of(rates[far_counterpart(latency)]));
  }
  context.report(std::move(finding));
}

void find_shared_uplinks(RuleContext& context) {
  for (const SharingGroup& group : context.run.sharing) {
    // Starved memory makes GPUs slow each other as well.
    if (group.root_port.empty() &&
        has_slow_memory(context, context.gpus()[group.gpus.front()].record->socket))
      continue;
    Finding finding{FindingCode::shared_uplink, Severity::info, group.gpus,
                    fmt::format("they share {}: two at a time move {} h2d in total",
                                group.root_port.empty() ? "a link that the topology does not show"
                                                        : "root port " + group.root_port,
                                rate_words(group.h2d_bytes_per_second))};
    for (const Neighbour& device : group.neighbours)
      finding.seen += fmt::format("{} {} ({})", &device == group.neighbours.data() ? "; also on it:" : ",",
                                  device.description, device.pci);
    finding.hop = common_hop(context, group.gpus);
    finding.figure = {TestKind::copy, Scope::pair, Placement::near, Direction::h2d};
    finding.measured = group.h2d_bytes_per_second;
    context.report(std::move(finding));
  }
}

}  // namespace

std::vector<FindingSpec> shared_findings() {
  const MetricSets& sets = metric_sets();
  return {
      {.code = FindingCode::uplink_slow,
       .title = "Shared uplink slow",
       .rule = find_slow_uplinks,
       .evidence = Evidence::link_rate,
       .covers = {{Effect::explains, Reach::its_gpus, sets.together}},
       .may_be_noise = true,
       .screens_peers = true,
       .diagnosed = true,
       .suspected = "the switch, its cable or root port, or another card's traffic on it",
       .next_step =
           "reseat the switch's cable, and compare its firmware and its other cards with a good node"},
      {.code = FindingCode::socket_slow,
       .title = "One socket slow",
       .rule = find_slow_sockets,
       .covers = {{Effect::explains, Reach::its_gpus, sets.together & ~sets.far}},
       .may_be_noise = true,
       .suspected = "missing or slow DIMMs, or the socket's memory settings",
       .next_step = "compare dmidecode -t memory and the BIOS memory settings with a good node"},
      {.code = FindingCode::far_slow,
       .title = "Far memory slow",
       .rule = find_slow_far,
       .covers = {{Effect::explains, Reach::its_gpus, sets.far},
                  {Effect::explains, Reach::all_memory, sets.far}},
       .may_be_noise = true,
       .suspected = "a link between the sockets (UPI, xGMI) that is down or slow",
       .next_step =
           "compare the BIOS's socket-link width and speed with a good node, then reseat the processors"},
      {.code = FindingCode::shared_uplink,
       .title = "GPUs share an uplink",
       .rule = find_shared_uplinks,
       .evidence = Evidence::none,
       .next_step = "nothing to mend; spread copy-heavy ranks over different uplinks"},
  };
}

}  // namespace linksurvey::check
