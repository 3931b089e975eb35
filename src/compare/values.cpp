#include "values.hpp"

#include <algorithm>

namespace linksurvey::compare {
namespace {

std::pair<ComparedMetric, int> metric_and_place(const ComparedValue& value) {
  return {value.metric, value.place};
}

/// Returns how many GPUs competed while this rate was measured. For a rate together, that is the stored
/// count. For a pair it is at most 2, and for a rate alone at most 1. There the stored count can be higher,
/// because a run may measure several GPUs at once if they share nothing. They do not compete, so their rates
/// stay comparable with those of other runs.
std::int16_t competing_gpus(Scope scope, const results::Reading& reading) {
  if (scope == Scope::node) return reading.concurrent_gpus;
  return std::min<std::int16_t>(reading.concurrent_gpus, scope == Scope::pair ? 2 : 1);
}

/// Appends the measured rates of one GPU or NUMA node, one for each direction. `place` is the GPU's position
/// or the NUMA node's number. `link_rate` is the peak of the GPU's link, or 0 if there is none.
void add_rates(const results::Readings& readings, int place, double link_rate,
               std::vector<ComparedValue>& rates) {
  for (MetricId id = 0; id < metric_count; ++id) {
    MetricKey key = all_metrics()[id];
    const bool is_measured = readings[id].availability == results::Availability::measured;
    if (!is_measured || spec_of(key.test).yields != Yields::rate) continue;
    const bool has_link = spec_of(key.test).crosses == Crosses::host_link && link_rate > 0;
    for (const Direction direction : row_directions(key)) {
      key.direction = direction;
      const auto rate = static_cast<float>(readings[id].own_rate(direction));
      if (rate > 0)
        rates.push_back({.metric = {ComparedQuantity::rate, key},
                         .place = static_cast<std::int16_t>(place),
                         .concurrent_gpus = competing_gpus(key.scope, readings[id]),
                         .value = rate,
                         .link_share = static_cast<float>(has_link ? rate / link_rate : unknown_quantity)});
    }
  }
}

/// Returns each GPU's ratios for copy and duplex. A far rate is divided by the near one, and a near rate
/// together or in pairs by the rate alone. `rates` must be sorted by `metric_and_place`.
std::vector<ComparedValue> ratios_among(const std::vector<ComparedValue>& rates) {
  std::vector<ComparedValue> ratios;
  // Divides `rate` by the same GPU's `base` rate, if that was measured, and appends the ratio.
  const auto add_ratio = [&](const ComparedValue& rate, ComparedQuantity quantity,
                             const ComparedMetric& base) {
    const std::pair<ComparedMetric, int> wanted(base, rate.place);
    const auto found = std::ranges::lower_bound(rates, wanted, {}, metric_and_place);
    if (found == rates.end() || metric_and_place(*found) != wanted) return;
    // Far and near are not comparable if a GPU dropped out between them, which left less competition.
    if (quantity == ComparedQuantity::far_over_near && found->concurrent_gpus != rate.concurrent_gpus) return;
    ComparedValue ratio = rate;
    ratio.metric.quantity = quantity;
    ratio.value /= found->value;
    ratio.link_share = static_cast<float>(unknown_quantity);
    ratios.push_back(ratio);
  };
  for (const ComparedValue& rate : rates) {
    if (rate.metric.key.test != TestKind::copy && rate.metric.key.test != TestKind::duplex) continue;
    ComparedMetric base = rate.metric;
    if (base.key.placement == Placement::far) {
      base.key.placement = Placement::near;
      add_ratio(rate, ComparedQuantity::far_over_near, base);
    } else if (base.key.scope != Scope::solo) {
      base.key.scope = Scope::solo;
      add_ratio(rate, ComparedQuantity::together_over_alone, base);
    }
  }
  return ratios;
}

}  // namespace

ComparedRun compared_run_of(const results::RunMetrics& run) {
  const NodeRecord& node = run.facts.node;
  ComparedRun compared{.node = &node,
                       .hardware_class = run.hardware.name(),
                       .settings = {node.buffer_bytes, node.share_gpu},
                       .metrics = &run};
  for (const GpuRecord& gpu : run.facts.gpus) {
    if (gpu.was_disturbed()) ++compared.disturbed;
    add_rates(run.gpus[gpu.gpu].readings, gpu.gpu, link_bytes_per_second(run.gpus[gpu.gpu].bottleneck),
              compared.values);
  }
  for (std::size_t index = 0; index < run.memories.size(); ++index)
    add_rates(run.memories[index], run.facts.numa_nodes[index].os_index, /*link_rate=*/0, compared.values);
  std::ranges::sort(compared.values, {}, metric_and_place);
  const std::vector<ComparedValue> ratios = ratios_among(compared.values);
  compared.values.insert(compared.values.end(), ratios.begin(), ratios.end());
  compared.values.shrink_to_fit();
  return compared;
}

std::vector<std::string> unlike_settings(const ComparedSettings& first, const ComparedSettings& second) {
  std::vector<std::string> unlike;
  if (first.buffer_bytes != second.buffer_bytes) unlike.emplace_back("buffer size");
  if (first.share_gpu != second.share_gpu) unlike.emplace_back("--share-gpu");
  return unlike;
}

}  // namespace linksurvey::compare
