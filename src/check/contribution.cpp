#include "contribution.hpp"

#include <algorithm>

#include "linksurvey/results/link_path.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

// A fault can make some of a node's rates too high, and those must not raise the level. The next three
// functions each find one such fault. Their remedies differ, because the faults affect different rates.

/// Drops all of the node's far rates if some GPU is clearly faster with far memory than with near memory. The
/// two are then swapped, so the far rates are too high, and would raise the level and fail healthy peers. The
/// near rates are too low, so the node is also marked as having a weak GPU.
void drop_far_values_if_swapped(Contribution& contribution) {
  const auto is_swapped = [](const PartValues& entry) {
    return entry.part.kind == Part::gpu &&
           near_over_far([&](MetricId id) { return entry.values[id]; }) < thresholds.least_near_over_far;
  };
  if (std::ranges::none_of(contribution.parts, is_swapped)) return;
  contribution.has_weak_gpu = true;
  for (PartValues& entry : contribution.parts) {
    for (MetricId id = 0; id < metric_count; ++id) {
      if (all_metrics()[id].placement == Placement::far) entry.values[id] = NAN;
    }
  }
}

/// Lowers each GPU's soak rate to at most the mean of the GPUs on its socket. For example, soaks of 40 and
/// 100 GB/s become 40 and 70. A GPU without a result enters the mean as 0.
///
/// A GPU that slows down in the soak leaves more bandwidth to the others on its socket. Their high rates
/// would otherwise raise the level and fail healthy peers.
void cap_soaks_at_mean_of_socket(Contribution& contribution) {
  const NodeResult& node = contribution.hardware->facts;
  std::vector<float> soaks;  // By the GPU's position, and 0 for one without a result
  for (const PartValues& entry : contribution.parts) {
    if (entry.part.kind == Part::gpu) soaks.push_back(std::fmax(0.0F, entry.values[soak_metric()]));
  }
  for (PartValues& entry : contribution.parts) {
    float& soak = entry.values[soak_metric()];
    if (entry.part.kind != Part::gpu || std::isnan(soak)) continue;
    const GpuList gpus_on_socket = gpus_of_socket(node, node.gpus[entry.part.gpus.front()].socket);
    float total = 0;
    for (const GpuPosition gpu : gpus_on_socket) total += soaks[gpu];
    soak = std::min(soak, total / static_cast<float>(gpus_on_socket.size()));
  }
}

/// Whether some GPU of the node did not work to the end of the run, was disturbed, or is over 12% slower than
/// the node's fastest in upload, download or duplex alone. Such a node is left out of the levels of rates in
/// pairs and together.
bool has_weak_gpu(const Contribution& contribution) {
  const auto is_unusable = [](const GpuRecord& gpu) {
    return gpu.state != GpuState::ready || gpu.was_disturbed();
  };
  if (std::ranges::any_of(contribution.hardware->facts.gpus, is_unusable)) return true;
  for (const MetricKey& key : basic_near_rates) {
    double lowest = unknown_quantity;
    double highest = unknown_quantity;
    // Only single GPUs have these rates. Other parts hold NaN, which fmin and fmax ignore.
    for (const PartValues& entry : contribution.parts) {
      lowest = std::fmin(lowest, entry.values[metric_id(key)]);
      highest = std::fmax(highest, entry.values[metric_id(key)]);
    }
    if (lowest < (1 - thresholds.widest_steady_gap) * highest) return true;
  }
  return false;
}

/// The value that the node contributed after its previous job, or NaN.
float earlier_value(const Contribution* earlier, const Part& part, MetricId id) {
  if (earlier == nullptr) return NAN;
  const auto found = std::ranges::find(earlier->parts, part, &PartValues::part);
  return found == earlier->parts.end() ? NAN : found->values[id];
}

/// Returns what the node contributes to its class after its current job: its links, and the latest value of
/// each rate that is compared with peers. Rates that a fault made too high are dropped or capped. If a GPU
/// seems faster than its link, the node contributes no rates at all. `earlier` is the node's contribution
/// after its previous job, or null.
Contribution contribution_of(const History& history, const Contribution* earlier) {
  const RunMetrics& hardware = history.hardware();
  Contribution contribution{.hardware = &hardware};
  for (const GpuRecord& gpu : hardware.facts.gpus)
    contribution.links.push_back(results::link_path(hardware, gpu.gpu).trained);
  const auto cannot_be_right = [&](const GpuRecord& gpu) { return exceeds_own_link(hardware, gpu); };
  if (std::ranges::any_of(hardware.facts.gpus, cannot_be_right)) return contribution;

  std::vector<Part> parts = parts_of(hardware);
  contribution.parts.reserve(parts.size());
  for (Part& part : parts) {
    MetricValues values;
    MetricSet on_busy_host;
    for (const MetricId id : metrics_of(part.kind)) {
      if (history.request(id).run == nullptr || !is_compared_with_peers(part.kind, id)) continue;
      const Latest latest = history.latest(part, {.metric = id});
      if (latest.run == nullptr || !is_comparable(*latest.run, part)) continue;
      values[id] = static_cast<float>(latest.result.value);
      // On a busy host, keep the node's earlier value if that is higher. Other work should not lower the
      // level of the class.
      on_busy_host[id] = was_host_busy(latest.run->facts, latest.result);
      if (on_busy_host[id]) values[id] = std::fmax(values[id], earlier_value(earlier, part, id));
    }
    contribution.parts.push_back({std::move(part), values, on_busy_host});
  }
  contribution.has_weak_gpu = has_weak_gpu(contribution);
  drop_far_values_if_swapped(contribution);
  cap_soaks_at_mean_of_socket(contribution);
  return contribution;
}

}  // namespace

std::vector<Contribution> contributions_of(const results::ResultSet& fleet, std::size_t node) {
  std::vector<Contribution> contributions;
  for (History history(fleet, fleet.nodes()[node]); history.advance();) {
    const bool had_same_class =
        !contributions.empty() && contributions.back().hardware->hardware == history.hardware().hardware;
    Contribution contribution = contribution_of(history, had_same_class ? &contributions.back() : nullptr);
    contribution.node = node;
    contribution.job = history.job(history.current_job()).front()->job;
    contributions.push_back(std::move(contribution));
  }
  return contributions;
}

}  // namespace linksurvey::check
