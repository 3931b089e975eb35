#include "rule_context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "finding_specs.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

/// A few GPUs cannot show their own scatter, so they are granted at least this much.
constexpr float least_own_scatter = 0.0125F;

template <class Field, class Owner>
MetricSet metrics_with(Field Owner::*field, Field value) {
  return metrics_where([&](const MetricKey& key) {
    if constexpr (std::is_same_v<Owner, TestSpec>) {
      return spec_of(key.test).*field == value;
    } else {
      return key.*field == value;
    }
  });
}

MetricSets make_metric_sets() {
  MetricSets sets;
  sets.all.set();
  sets.device = metrics_with(&TestSpec::crosses, Crosses::device_memory);
  sets.host_memory = metrics_with(&TestSpec::crosses, Crosses::host_memory);
  sets.host_link = metrics_with(&TestSpec::crosses, Crosses::host_link);
  sets.far = metrics_with(&MetricKey::placement, Placement::far);
  sets.with_far_form = ~sets.far & metrics_where([](MetricKey key) {
    key.placement = Placement::far;
    return find_metric(key).has_value();
  });
  sets.together = ~metrics_with(&MetricKey::scope, Scope::solo);
  sets.solo_link = sets.host_link & ~sets.together;
  sets.node_scope = metrics_with(&MetricKey::scope, Scope::node);
  sets.pipeline = metrics_with(&MetricKey::test, TestKind::pipeline);
  sets.both_ways = metrics_with(&TestSpec::directions, Directions::both_ways) | sets.pipeline;
  sets.overlapped = sets.pipeline & ~metrics_with(&MetricKey::variant, Variant::serial);
  sets.held_against_peers = metrics_with(&TestSpec::judged_by_peers, true);
  sets.solo_near_copies = {metric_id({.direction = Direction::h2d}),
                           metric_id({.direction = Direction::d2h})};
  return sets;
}

bool criteria_give(const ClassCriteria* criteria, MetricId id) {
  return criteria != nullptr && !criteria->expected[id].values.empty();
}

MetricValues judged_rates(const results::Readings& readings) {
  MetricValues rates;
  std::ranges::transform(readings, rates.begin(), &results::Reading::judged);
  return rates;
}

void apply(const Cover& cover, Examined& part) {
  for (MetricId id = 0; id < metric_count; ++id) {
    if (!cover.metrics[id]) continue;
    if (cover.effect == Effect::explains) part.explained.set(id);
    if (cover.effect == Effect::sets_aside) part.rates[id] = NAN;
    if (cover.effect == Effect::swaps_near_and_far)
      std::swap(part.rates[id], part.rates[far_counterpart(id)]);
  }
}

}  // namespace

/// With no peers and no criteria, a GPU's solo near copies are held against its like on the node.
void RuleContext::level_by_own_node() {
  const auto& copies = metric_sets().solo_near_copies;
  for (const ExaminedGpu& first : gpus_) {
    if (first.levels[copies[0]].known() || criteria_give(references.criteria, copies[0])) continue;
    const GpuList alike = gpus_where([&](const ExaminedGpu& gpu) {
      return gpu.record->model == first.record->model && gpu.path.trained == first.path.trained;
    });
    // Ranks that share a card are no peers of each other.
    if (gpus_[alike.front()].record->pci == gpus_[alike.back()].record->pci) continue;
    std::vector<PeerRates> rates(1);
    const MetricSet others = ~MetricSet().set(copies[0]).set(copies[1]);
    for (const GpuPosition position : alike)
      rates.front().add(gpus_[position].metrics->readings, gpus_[position].rates, others);
    const PeerStatsByMetric levels = fit_peer_stats(std::move(rates), 2).front();
    for (const GpuPosition position : alike) {
      ExaminedGpu& gpu = gpus_[position];
      if (gpu.levels[copies[0]].known()) continue;
      gpu.levels_from_own_node = true;
      const float least = least_own_scatter * std::sqrt(1 + 1 / static_cast<float>(alike.size()));
      for (const MetricId id : copies)
        gpu.levels[id] = {levels[id].rate, std::max(levels[id].rel_stddev, least)};
    }
  }
}

void RuleContext::take_peer_levels(const PeerLevels& peers) {
  for (ExaminedGpu& gpu : gpus_) {
    if (gpu.place >= 0) gpu.levels = peers.gpus[gpu.place];
    // Fewer GPUs at once can only be faster, but more may be slower.
    if (run.most_together <= peers.together) continue;
    for (MetricId id = 0; id < metric_count; ++id) {
      if (metric_sets().node_scope[id]) gpu.levels[id] = {};
    }
  }
  for (ExaminedMemory& memory : memories_) {
    if (memory.place >= 0) memory.levels = peers.memories[memory.place];
  }
  level_by_own_node();
}

std::optional<HopAtFault> ExaminedGpu::own_hop() const {
  if (path.hops.empty() || path.hops.front()->depth != 0) return std::nullopt;
  const Hop& hop = *path.hops.front();
  return HopAtFault{hop.lower_pci, hop.upper_pci, hop.loaded,
                    weaker_link(hop.lower_supported, hop.upper_supported)};
}

double ExaminedGpu::link_rate() const {
  const bool limited =
      !has(FindingCode::link_degraded) && results::carries_less(path.trained, path.supported);
  const PcieLink link = limited || !path.supported.known() ? path.trained : path.supported;
  return link.known() ? link_bytes_per_second(link) : unknown_quantity;
}

RuleContext::RuleContext(const results::RunMetrics& metrics, const References& against)
    : run(metrics), references(against), gpus_(metrics.gpus.size()), memories_(metrics.memories.size()) {
  if (references.criteria != nullptr) tolerance = references.criteria->tolerance;
  const std::vector<int> places = references.norms->places_of(run);
  for (const GpuRecord& record : run.facts.gpus) {
    ExaminedGpu& gpu = gpus_[record.gpu];
    gpu.position = record.gpu;
    gpu.place = places[record.gpu];
    gpu.record = &record;
    gpu.metrics = &run.gpus[record.gpu];
    gpu.rates = judged_rates(gpu.metrics->readings);
    gpu.path = results::link_path(run, record.gpu);
  }
  for (std::size_t index = 0; index < memories_.size(); ++index) {
    ExaminedMemory& memory = memories_[index];
    memory.numa = &run.facts.numa_nodes[index];
    // A few cores reach only a part of the memory's rate.
    if (memory.numa->allowed_cores >= memory.numa->cores) memory.rates = judged_rates(run.memories[index]);
    if (memories_.size() == references.norms->numa_nodes) memory.place = static_cast<int>(index);
  }
  if (references.peers != nullptr) take_peer_levels(*references.peers);
}

std::vector<Examined*> RuleContext::reached_by(const Cover& cover, const Finding& finding) {
  const GpuList& own = cover.gpus.empty() ? finding.gpus : cover.gpus;
  std::vector<Examined*> parts;
  std::vector<NumaId> its_memory;
  for (ExaminedMemory& memory : memories_) {
    const bool its = finding.numa == no_numa
                         ? !own.empty() && memory.numa->socket == gpus_[own.front()].record->socket
                         : memory.numa->os_index == finding.numa;
    if (its) its_memory.push_back(memory.numa->os_index);
    if (cover.reach == Reach::all_memory || (cover.reach == Reach::its_memory && its))
      parts.push_back(&memory);
  }
  for (ExaminedGpu& gpu : gpus_) {
    const auto shares_uplink = [&](GpuPosition other) {
      return gpus_[other].metrics->group == gpu.metrics->group;
    };
    if (cover.reach == Reach::all_gpus ||
        (cover.reach == Reach::its_gpus && std::ranges::count(own, gpu.position) > 0) ||
        (cover.reach == Reach::their_uplinks && std::ranges::any_of(own, shares_uplink)) ||
        (cover.reach == Reach::its_far_users && std::ranges::count(its_memory, gpu.record->far_numa) > 0))
      parts.push_back(&gpu);
  }
  return parts;
}

void RuleContext::report(Finding finding, const std::vector<Cover>& more) {
  const FindingSpec& spec = spec_of(finding.code);
  if (finding.suspected.empty()) finding.suspected = spec.suspected;
  if (finding.next_step.empty()) finding.next_step = spec.next_step;
  for (const GpuPosition gpu : finding.gpus) {
    finding.pci.push_back(gpus_[gpu].record->pci);
    gpus_[gpu].named_by.push_back(finding.code);
  }
  for (const std::vector<Cover>* covers : {&spec.covers, &more}) {
    for (const Cover& cover : *covers) {
      for (Examined* part : reached_by(cover, finding)) apply(cover, *part);
    }
  }
  findings_.push_back(std::move(finding));
}

void RuleContext::leave_to_other_finding(const GpuList& gpus, const MetricSet& metrics) {
  for (const GpuPosition gpu : gpus) gpus_[gpu].explained |= metrics;
}

bool RuleContext::has_found(FindingCode code) const {
  return std::ranges::count(findings_, code, &Finding::code) > 0;
}

GpuList RuleContext::group_of(const ExaminedGpu& gpu) const {
  return gpus_where([&](const ExaminedGpu& other) { return other.metrics->group == gpu.metrics->group; });
}

GpuList RuleContext::gpus_of_socket(int socket) const {
  return gpus_where([&](const ExaminedGpu& gpu) { return gpu.record->socket == socket; });
}

std::vector<int> RuleContext::sockets() const {
  std::set<int> sockets;
  for (const ExaminedGpu& gpu : gpus_) sockets.insert(gpu.record->socket);
  return {sockets.begin(), sockets.end()};
}

const MetricSets& metric_sets() {
  static const MetricSets sets = make_metric_sets();
  return sets;
}

MetricId far_counterpart(MetricId near) {
  MetricKey key = all_metrics()[near];
  key.placement = Placement::far;
  return metric_id(key);
}

std::string rate_words(double bytes_per_second) {
  const double rate = bytes_per_second / gigabyte;
  return fmt::format("{:.{}f} GB/s", rate, rate < 10 ? 2 : 1);
}

}  // namespace linksurvey::check
