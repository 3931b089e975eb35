#include "values.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::compare {
namespace {

/// The values of one metric, by node.
using ValuesOfNodes = std::vector<std::pair<std::string_view, std::vector<const ComparedValue*>>>;

/// Sorts all values of the group by metric, and within a metric by node.
std::map<ComparedMetric, ValuesOfNodes> values_by_metric(const GroupRuns& runs) {
  std::map<ComparedMetric, ValuesOfNodes> metrics;
  for (const auto& [node, repeats] : runs) {
    for (const ComparedRun* run : repeats) {
      for (const ComparedValue& value : run->values) {
        ValuesOfNodes& nodes = metrics[value.metric];
        if (nodes.empty() || nodes.back().first != node) nodes.push_back({node, {}});
        nodes.back().second.push_back(&value);
      }
    }
  }
  return metrics;
}

/// The number of competing GPUs with which most values were measured. In a tie the larger number wins.
int usual_concurrency(const ValuesOfNodes& nodes) {
  std::map<int, int> counts;
  for (const auto& [node, values] : nodes) {
    for (const ComparedValue* value : values) ++counts[value->concurrent_gpus];
  }
  const auto most_common = std::ranges::max_element(counts, {}, [](const auto& entry) {
    const auto& [gpus, count] = entry;
    return std::pair(count, gpus);
  });
  return most_common->first;
}

/// Returns one value for each GPU or NUMA node of one node: the best of its repeats, as in the verdict.
std::vector<const ComparedValue*> best_of_each_place(const std::vector<const ComparedValue*>& values) {
  std::map<int, const ComparedValue*> by_place;
  for (const ComparedValue* value : values) {
    const ComparedValue*& best = by_place[value->place];
    if (best == nullptr || value->value > best->value) best = value;
  }
  const auto best_values = std::views::values(by_place);
  return {best_values.begin(), best_values.end()};
}

/// Makes this value the `worst` of `pooled`, with its node and place, if it is the first or the lowest so
/// far.
void keep_if_worst(GroupMetric& pooled, std::string_view node, const ComparedValue& value) {
  if (!pooled.worst_node.empty() && value.value >= pooled.worst) return;
  pooled.worst = value.value;
  pooled.worst_node = node;
  if (value.metric.key.test == TestKind::host_memory) {
    pooled.worst_numa = NumaId{value.place};
  } else {
    pooled.worst_gpu = GpuPosition{value.place};
  }
}

/// Adds the statistics of one metric to the pool, and the median of each node to `pool.levels`. Each GPU
/// counts with its best repeat, except for the worst value.
///
/// A value that was measured with an unusual number of competing GPUs is not comparable. It is erased from
/// `nodes`, and its node is added to `pool.other_concurrency`.
void pool_metric(GroupPool& pool, const ComparedMetric& metric, ValuesOfNodes& nodes) {
  GroupMetric& pooled =
      pool.metrics.emplace_back(GroupMetric{.metric = metric, .concurrent_gpus = usual_concurrency(nodes)});
  NodeLevels& levels = pool.levels.emplace_back();
  std::vector<double> all;
  std::vector<double> link_shares;
  for (auto& [node, values] : nodes) {
    const auto unusual = [&](const ComparedValue* value) {
      return value->concurrent_gpus != pooled.concurrent_gpus;
    };
    const std::size_t erased = std::erase_if(values, unusual);
    if (erased > 0) pool.other_concurrency.insert(node);
    if (values.empty()) continue;
    // Every repeat counts for the worst value, so that a good run does not hide a bad one.
    for (const ComparedValue* value : values) keep_if_worst(pooled, node, *value);
    std::vector<double> values_of_node;
    for (const ComparedValue* best : best_of_each_place(values)) {
      values_of_node.push_back(best->value);
      if (!std::isnan(best->link_share)) link_shares.push_back(best->link_share);
    }
    all.insert(all.end(), values_of_node.begin(), values_of_node.end());
    levels.emplace_hint(levels.end(), node, median(values_of_node));
  }
  pooled.nodes = static_cast<int>(levels.size());
  pooled.values = static_cast<int>(all.size());
  pooled.median = median(all);
  pooled.spread = robust_deviation(std::move(all)) / pooled.median;
  pooled.link_share = median(std::move(link_shares));
}

}  // namespace

GroupPool pool_group(const GroupRuns& runs) {
  GroupPool pool;
  for (auto& [metric, nodes] : values_by_metric(runs)) pool_metric(pool, metric, nodes);
  return pool;
}

}  // namespace linksurvey::compare
