#include "rule_context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

/// A few GPUs cannot show their own scatter, so they are granted at least this much.
constexpr float least_own_scatter = 0.0125F;

MetricSets make_metric_sets() {
  using enum TestKind;
  const auto of_tests = [](std::initializer_list<TestKind> tests) {
    return results::metrics_where(
        [&](const results::MetricKey& figure) { return std::ranges::count(tests, figure.test) > 0; });
  };
  MetricSets sets;
  sets.all.set();
  sets.device = of_tests({device_copy});
  sets.host_memory = of_tests({host_memory});
  sets.host_link = ~(sets.device | sets.host_memory);
  sets.far = results::metrics_where(
      [](const results::MetricKey& figure) { return figure.placement == Placement::far; });
  sets.together =
      results::metrics_where([](const results::MetricKey& figure) { return figure.scope != Scope::solo; });
  sets.node_scope =
      results::metrics_where([](const results::MetricKey& figure) { return figure.scope == Scope::node; });
  sets.both_ways = of_tests({duplex, pipeline, soak});
  sets.pipeline = of_tests({pipeline});
  sets.overlapped = sets.pipeline & results::metrics_where([](const results::MetricKey& figure) {
                      return figure.variant != Variant::serial;
                    });
  sets.held_against_peers = ~of_tests({pageable, sweep, loaded_copy});
  sets.solo_near_copies = {results::metric_id({.direction = Direction::h2d}),
                           results::metric_id({.direction = Direction::d2h})};
  return sets;
}

bool criteria_give(const ClassCriteria* criteria, results::MetricId id) {
  return criteria != nullptr && !criteria->expected[id].values.empty();
}

/// With no peers and no criteria, a GPU's solo near copies are held against its like on the node.
void level_by_own_node(RuleContext& context) {
  const auto& copies = metric_sets().solo_near_copies;
  for (const ExaminedGpu& first : context.gpus) {
    if (first.levels[copies[0]].known() || criteria_give(context.references.criteria, copies[0])) continue;
    const GpuList alike = context.gpus_where([&](const ExaminedGpu& gpu) {
      return gpu.record->model == first.record->model && gpu.path.trained == first.path.trained;
    });
    // Ranks that share a card are no peers of each other.
    if (context.gpus[alike.front()].record->pci == context.gpus[alike.back()].record->pci) continue;
    std::vector<PeerRates> rates(1);
    for (const GpuPosition position : alike) {
      results::MetricValues own;
      for (const results::MetricId id : copies) own[id] = context.gpus[position].rates[id];
      rates.front().add(own, own);
    }
    const PeerStatsByMetric levels = fit_peer_stats(std::move(rates), 2).front();
    for (const GpuPosition position : alike) {
      ExaminedGpu& gpu = context.gpus[position];
      if (gpu.levels[copies[0]].known()) continue;
      gpu.levels_from_own_node = true;
      const float least = least_own_scatter * std::sqrt(1 + 1 / static_cast<float>(alike.size()));
      for (const results::MetricId id : copies)
        gpu.levels[id] = {levels[id].rate, std::max(levels[id].rel_stddev, least)};
    }
  }
}

void take_peer_levels(RuleContext& context, const PeerLevels& peers) {
  for (ExaminedGpu& gpu : context.gpus) {
    if (gpu.place >= 0) gpu.levels = peers.gpus[gpu.place];
    // Fewer GPUs at once can only be faster, but more may be slower.
    if (context.run.most_together <= peers.together) continue;
    for (results::MetricId id = 0; id < results::metric_count; ++id) {
      if (metric_sets().node_scope[id]) gpu.levels[id] = {};
    }
  }
  for (ExaminedMemory& memory : context.memories) {
    if (memory.place >= 0) memory.levels = peers.memories[memory.place];
  }
  level_by_own_node(context);
}

}  // namespace

results::MetricValues Examined::open_rates() const {
  results::MetricValues open;
  for (results::MetricId id = 0; id < results::metric_count; ++id)
    open[id] = static_cast<float>(open_rate(id));
  return open;
}

void Examined::discard(const results::MetricSet& figures) {
  for (results::MetricId id = 0; id < results::metric_count; ++id) {
    if (figures[id]) rates[id] = NAN;
  }
}

double ExaminedGpu::link_rate() const {
  const bool limited = !link_degraded && results::carries_less(path.trained, path.supported);
  const PcieLink link = limited || !path.supported.known() ? path.trained : path.supported;
  return link.known() ? link_bytes_per_second(link) : unknown_quantity;
}

RuleContext::RuleContext(const results::RunMetrics& metrics, const References& against)
    : run(metrics), references(against), gpus(metrics.gpus.size()), memories(metrics.memories.size()) {
  if (references.criteria != nullptr) tolerance = references.criteria->tolerance;
  const std::vector<int> places = references.norms->places_of(run);
  for (const GpuRecord& record : run.facts.gpus) {
    ExaminedGpu& gpu = gpus[record.gpu];
    gpu.position = record.gpu;
    gpu.place = places[record.gpu];
    gpu.record = &record;
    gpu.metrics = &run.gpus[record.gpu];
    gpu.rates = gpu.metrics->rates;
    gpu.path = results::link_path(run, record.gpu);
  }
  for (std::size_t index = 0; index < memories.size(); ++index) {
    memories[index].numa = &run.facts.numa_nodes[index];
    memories[index].rates = run.memories[index];
    if (memories.size() == references.norms->numa_nodes) memories[index].place = static_cast<int>(index);
  }
  if (references.peers != nullptr) take_peer_levels(*this, *references.peers);
}

void RuleContext::report(Finding finding) {
  if (finding.pci.empty()) {
    for (const GpuPosition gpu : finding.gpus) finding.pci.push_back(gpus[gpu].record->pci);
  }
  findings.push_back(std::move(finding));
}

bool RuleContext::has_found(FindingCode code) const {
  return std::ranges::count(findings, code, &Finding::code) > 0;
}

GpuList RuleContext::group_of(const ExaminedGpu& gpu) const {
  return gpus_where([&](const ExaminedGpu& other) { return other.metrics->group == gpu.metrics->group; });
}

GpuList RuleContext::gpus_of_socket(int socket) const {
  return gpus_where([&](const ExaminedGpu& gpu) { return gpu.record->socket == socket; });
}

std::vector<int> RuleContext::sockets() const {
  std::set<int> sockets;
  for (const ExaminedGpu& gpu : gpus) sockets.insert(gpu.record->socket);
  return {sockets.begin(), sockets.end()};
}

const MetricSets& metric_sets() {
  static const MetricSets sets = make_metric_sets();
  return sets;
}

std::string rate_words(double bytes_per_second) {
  const double rate = bytes_per_second / gigabyte;
  return fmt::format("{:.{}f} GB/s", rate, rate < 10 ? 2 : 1);
}

}  // namespace linksurvey::check
