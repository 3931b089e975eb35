#include "rule_context.hpp"

#include <algorithm>
#include <set>

#include "circumstances.hpp"
#include "conclusion.hpp"
#include "diagnosis.hpp"
#include "finding_specs.hpp"
#include "linksurvey/support/units.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// A few GPUs cannot show their own scatter, so they are granted at least this much.
constexpr float least_own_scatter = 0.0125F;

/// A third of what a Grace Hopper gives in its slower direction.
constexpr double c2c_floor = 100 * gigabyte;

MetricValues judged_rates(const results::Readings& readings) {
  MetricValues rates;
  std::ranges::transform(readings, rates.begin(), &results::Reading::judged);
  return rates;
}

/// Fewer cores reach only a part of the memory's rate. A core or two that the site reserves do not matter.
bool has_cores_to_judge(const NumaNode& numa, const ClassNorms& norms) {
  return 2 * numa.allowed_cores > numa.cores && numa.allowed_cores >= 0.9 * norms.allowed_cores;
}

void apply(Effect effect, const MetricSet& metrics, Examined& part, std::int16_t owner, float share) {
  if (effect != Effect::swaps_near_and_far) part.covered |= metrics;
  for (MetricId id = 0; id < metric_count; ++id) {
    if (!metrics[id]) continue;
    if (effect == Effect::swaps_near_and_far) {
      std::swap(part.rates[id], part.rates[far_counterpart(id)]);
    } else if (effect == Effect::scales) {
      part.link_shares[id] = std::min(part.link_shares[id], share);
    } else if (owner < 0 && effect != Effect::spoils) {
      part.waived_shares[id] = std::min(part.waived_shares[id], share);
    } else if (effect == Effect::sets_aside || effect == Effect::spoils) {
      part.rates[id] = NAN;
    } else if (effect == Effect::explains ? !part.explained[id] : part.owners[id] < 0) {
      part.owners[id] = owner;
      part.explained[id] = effect == Effect::explains;
    }
  }
}

/// What is left of the references of the metrics that a finding scales, or would explain but for its waiver.
double share_left_by(const RuleContext& context, const Finding& finding, const Waiver* waiver) {
  if (finding.code == FindingCode::link_degraded)
    return link_bytes_per_second(finding.hop.value().trained) /
           link_bytes_per_second(finding.hop.value().expected);
  if (waiver == nullptr) return 1;
  if (finding.shortfalls.empty()) return 1 - waiver->max_loss;
  // Its related rates scatter around the one that it names.
  return share_of_references(context, finding.shortfalls.front()) * (1 - context.tolerance.warn);
}

}  // namespace

Examined::Examined() {
  static const PeerStatsByMetric no_levels;
  levels = &no_levels;
  owners.fill(-1);
  link_shares.fill(1);
  waived_shares.fill(1);
}

/// With no peers and no criteria, a GPU's solo near copies are held against its like on the node.
void RuleContext::level_by_own_node() {
  const auto& copies = metric_sets().solo_near_copies;
  if (references.criteria != nullptr && !references.criteria->expected[copies[0]].values.empty()) return;
  for (const ExaminedGpu& first : gpus_) {
    if (first.level(copies[0]).known()) continue;
    const GpuList alike = gpus_where([&](const ExaminedGpu& gpu) {
      return gpu.record->model == first.record->model && gpu.path.trained == first.path.trained;
    });
    // Ranks that share a card are no peers of each other.
    if (gpus_[alike.front()].record->pci == gpus_[alike.back()].record->pci) continue;
    std::vector<PeerRates> rates(1);
    for (const GpuPosition position : alike)
      rates.front().add(gpus_[position].rates, ~MetricSet().set(copies[0]).set(copies[1]));
    const PeerStatsByMetric levels = fit_peer_stats(std::move(rates), 2).front();
    const float least = least_own_scatter * std::sqrt(1 + 1 / static_cast<float>(alike.size()));
    for (const GpuPosition position : alike) {
      ExaminedGpu& gpu = gpus_[position];
      if (gpu.level(copies[0]).known()) continue;
      PeerStatsByMetric& own = own_levels_.emplace_back(*gpu.levels);
      for (const MetricId id : copies)
        own[id] = {levels[id].rate, std::max(levels[id].rel_stddev, least), own[id].typical};
      gpu.levels = &own;
      gpu.levels_from_own_node = true;
    }
  }
}

void RuleContext::take_peer_levels(const PeerLevels& peers) {
  for (ExaminedGpu& gpu : gpus_) {
    if (gpu.place >= 0) gpu.levels = &peers.gpus[gpu.place];
    // Fewer GPUs at once can only be faster, but more may be slower.
    if (run.most_together <= peers.together) continue;
    PeerStatsByMetric& own = own_levels_.emplace_back(*gpu.levels);
    for (MetricId id = 0; id < metric_count; ++id) {
      if (metric_sets().node_scope[id]) own[id] = {};
    }
    gpu.levels = &own;
  }
  for (ExaminedMemory& memory : memories_) {
    if (memory.place >= 0) memory.levels = &peers.memories[memory.place];
  }
  level_by_own_node();
}

double ExaminedGpu::physical_floor() const {
  if (record->host_link == HostLink::c2c) return c2c_floor;
  const PcieLink link = path.trained.known() ? path.trained : path.supported;
  return link.known() ? results::physical_floor_share * link_bytes_per_second(link) : unknown_quantity;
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
    : run(metrics),
      references(against),
      tolerance(against.tolerance()),
      gpus_(metrics.gpus.size()),
      memories_(metrics.memories.size()) {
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
    memory.has_enough_cores = has_cores_to_judge(*memory.numa, *references.norms);
    if (memory.has_enough_cores) memory.rates = judged_rates(run.memories[index]);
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
  const Waiver* waiver =
      references.waivers == nullptr ? nullptr : references.waivers->waive(run.facts.node.name, finding);
  const auto owner = static_cast<std::int16_t>(waiver == nullptr ? std::ssize(findings_) : -1);
  const auto share = static_cast<float>(share_left_by(*this, finding, waiver));
  for (const std::vector<Cover>* covers : {&spec.covers, &more}) {
    for (const Cover& cover : *covers) {
      for (Examined* part : reached_by(cover, finding))
        apply(cover.effect, cover.metrics, *part, owner, share);
    }
  }
  findings_.push_back(std::move(finding));
}

void RuleContext::conclude() {
  attach_shortfalls(*this, findings_);
  for (Finding& finding : findings_) {
    finding.confirmed =
        finding.confirmed || !spec_of(finding.code).may_be_noise || is_confirmed(*this, finding);
    add_diagnosis(*this, finding);
  }
  // They must not confirm what another run saw, either.
  for (const Shortfall& disturbed : blame_busy_host(*this, findings_)) {
    for (const GpuPosition gpu : disturbed.gpus) gpus_[gpu].rates[disturbed.metric] = NAN;
  }
  blame_class(*this, findings_);
  for (Finding& finding : findings_) fit_to_node(*this, finding);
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

}  // namespace linksurvey::check
