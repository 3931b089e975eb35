#include "verdict_rates_json.hpp"

#include <algorithm>

#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/units.hpp"
#include "overview_json.hpp"

namespace linksurvey::output {
namespace {

using Json = nlohmann::ordered_json;
using diagnose::DecidingResults;

/// Converts a rate of that metric to GB/s, or to nanoseconds for a latency, and rounds it to three decimals.
/// NaN stays NaN, which JSON writes as null.
double in_printed_unit(double rate, const MetricKey& key) {
  const bool is_latency = spec_of(key.test).yields == Yields::time;
  const double value = is_latency ? 1e9 * latency_seconds_of(rate) : rate / gigabyte;
  return std::round(value * 1000) / 1000;
}

/// Whether the JSON lists this rate for each GPU. Listing every rate would triple its size, and `--explain`
/// gives the others.
bool is_listed_for_each_gpu(const MetricKey& key) {
  if (key.test == TestKind::latency) return true;
  if (key.placement == Placement::far) return key.test == TestKind::copy && key.scope == Scope::solo;
  if (key.test == TestKind::host_memory) return key.scope == Scope::solo && key.variant != Variant::write;
  if (key.test == TestKind::duplex) return key.scope == Scope::solo;
  return key.test == TestKind::copy || key.test == TestKind::beside;
}

/// How many devices of that kind share each GPU's uplink.
Json neighbour_counts(const NodeResult& node, Variant kind) {
  return json_list(node.gpus,
                   [&](const GpuRecord& gpu) { return results::neighbours_of(node, gpu.gpu, kind).size(); });
}

/// Returns the medians of one metric on these nodes: "all" over all of their GPUs, and "by_gpu" over the GPUs
/// in each position. Returns null if no GPU has the rate.
Json medians_json(const std::vector<const DecidingResults*>& nodes, MetricId id) {
  std::vector<double> all;
  std::vector<std::vector<double>> by_position;
  for (const DecidingResults* node : nodes) {
    by_position.resize(std::max(by_position.size(), node->gpu_rates.size()));
    for (std::size_t gpu = 0; gpu < node->gpu_rates.size(); ++gpu) {
      const double rate = node->gpu_rates[gpu][id];
      if (std::isnan(rate)) continue;
      all.push_back(rate);
      by_position[gpu].push_back(rate);
    }
  }
  if (all.empty()) return nullptr;
  const auto printed_median = [&](const std::vector<double>& rates) {
    return in_printed_unit(median(rates), all_metrics()[id]);
  };
  return {{"all", printed_median(all)}, {"by_gpu", json_list(by_position, printed_median)}};
}

/// Returns {"h2d", "d2h"} in GB/s, each the median of that member over the nodes that have it.
Json median_each_way(const std::vector<const DecidingResults*>& nodes, EachWay DecidingResults::*member) {
  Json json = Json::object();
  for (const Direction direction : copy_directions) {
    std::vector<double> rates;
    for (const DecidingResults* node : nodes) {
      const double rate = (node->*member)[direction];
      if (rate > 0) rates.push_back(rate);
    }
    json[std::string(name_of(direction))] =
        in_printed_unit(median(std::move(rates)), {.test = TestKind::copy});
  }
  return json;
}

/// Returns how many percent of its rate a GPU loses when all copy together, for each direction. It is taken
/// from the node's total, because the median GPU may be one that shares nothing. Both values are null for
/// nodes with one GPU.
Json together_cost_json(const compare::GroupOverview& overview) {
  Json json = Json::object();
  for (const Direction direction : copy_directions) {
    const double cost =
        100 * (1 - overview.rates.node_total[direction] / overview.rates.sum_alone[direction]);
    json[std::string(name_of(direction))] = overview.gpus_per_node > 1 ? cost : unknown_quantity;
  }
  return json;
}

}  // namespace

void add_node_rates(const DecidingResults& deciding, Json& node) {
  node["rates"] = Json::object();
  node["neighbours"] = Json::object();
  if (deciding.hardware == nullptr) return;  // The node never reported
  for (MetricId id = 0; id < metric_count; ++id) {
    const MetricKey& key = all_metrics()[id];
    const auto has_rate = [&](const MetricValues& gpu) { return !std::isnan(gpu[id]); };
    if (!is_listed_for_each_gpu(key) || std::ranges::none_of(deciding.gpu_rates, has_rate)) continue;
    node["rates"][metric_words(key)] =
        json_list(deciding.gpu_rates, [&](const MetricValues& gpu) { return in_printed_unit(gpu[id], key); });
  }
  for (const Variant kind : {Variant::nic, Variant::drive})
    node["neighbours"][std::string(name_of(kind))] = neighbour_counts(deciding.hardware->facts, kind);
}

void add_group_rates(const compare::GroupOverview& overview, const diagnose::Verdict& verdict, Json& group) {
  std::vector<const DecidingResults*> nodes;
  for (const std::string& name : overview.nodes) {
    // Keep the node only if its deciding run has this group's class. A node that was both imported and
    // surveyed is in two groups, and only its survey decides.
    const DecidingResults& deciding = verdict.find(name)->deciding;
    if (deciding.hardware != nullptr && deciding.hardware->hardware == overview.hardware)
      nodes.push_back(&deciding);
  }
  group["medians"] = Json::object();
  for (MetricId id = 0; id < metric_count; ++id) {
    Json medians = medians_json(nodes, id);
    if (!medians.is_null()) group["medians"][metric_words(all_metrics()[id])] = std::move(medians);
  }
  group["copy_limit"] = median_each_way(nodes, &DecidingResults::copy_limit);
  group["copy_normal"] = median_each_way(nodes, &DecidingResults::copy_normal);
  group["together_cost_percent"] = together_cost_json(overview);
}

}  // namespace linksurvey::output
