#include "values.hpp"

#include <algorithm>

namespace linksurvey::compare {
namespace {

std::pair<ComparedMetric, int> figure_and_place(const ComparedValue& value) {
  return {value.figure, value.place};
}

void add_rates(const results::Readings& readings, int place, double link_rate,
               std::vector<ComparedValue>& rates) {
  for (MetricId id = 0; id < metric_count; ++id) {
    MetricKey key = all_metrics()[id];
    if (readings[id].availability != results::Availability::measured ||
        spec_of(key.test).yields != Yields::rate)
      continue;
    const bool has_link = spec_of(key.test).crosses == Crosses::host_link && link_rate > 0;
    for (const Direction direction : row_directions(key)) {
      key.direction = direction;
      const auto rate = static_cast<float>(readings[id].own_rate(direction));
      if (rate > 0)
        rates.push_back({{ComparedQuantity::rate, key},
                         static_cast<std::int16_t>(place),
                         readings[id].concurrent_gpus,
                         rate,
                         static_cast<float>(has_link ? rate / link_rate : unknown_quantity)});
    }
  }
}

std::vector<ComparedValue> ratios_among(const std::vector<ComparedValue>& rates) {
  std::vector<ComparedValue> ratios;
  const auto add_ratio = [&](ComparedValue ratio, ComparedQuantity quantity, const ComparedMetric& base) {
    const std::pair<ComparedMetric, int> wanted(base, ratio.place);
    const auto found = std::ranges::lower_bound(rates, wanted, {}, figure_and_place);
    if (found == rates.end() || figure_and_place(*found) != wanted) return;
    // A GPU that is lost between near and far leaves the others more room.
    if (quantity == ComparedQuantity::far_over_near && found->concurrent_gpus != ratio.concurrent_gpus)
      return;
    ratio.figure.quantity = quantity;
    ratio.value /= found->value;
    ratio.link_share = static_cast<float>(unknown_quantity);
    ratios.push_back(ratio);
  };
  for (const ComparedValue& rate : rates) {
    if (rate.figure.key.test != TestKind::copy && rate.figure.key.test != TestKind::duplex) continue;
    ComparedMetric base = rate.figure;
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
  ComparedRun compared{&node, run.hardware.name(), {node.buffer_bytes, node.share_gpu}, &run};
  for (const GpuRecord& gpu : run.facts.gpus) {
    if (gpu.was_disturbed()) ++compared.disturbed;
    add_rates(run.gpus[gpu.gpu].readings, gpu.gpu, link_bytes_per_second(run.gpus[gpu.gpu].bottleneck),
              compared.values);
  }
  for (std::size_t index = 0; index < run.memories.size(); ++index)
    add_rates(run.memories[index], run.facts.numa_nodes[index].os_index, 0, compared.values);
  std::ranges::sort(compared.values, {}, figure_and_place);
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
