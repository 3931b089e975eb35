#include "levels.hpp"

#include <algorithm>
#include <ranges>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::check {
namespace {

/// The interquartile range of a normal distribution, in standard deviations.
constexpr double normal_interquartile_range = 1.35;

/// Returns the level, median and scatter of the nodes' values for one rate, and reorders `values`. The level
/// is their upper quartile. The scatter estimates their standard deviation, as a share of the level. With
/// under five nodes it is 0.
Level level_of(std::vector<float>& values) {
  const float upper = upper_quartile(values);
  Level level{.level = upper, .nodes = static_cast<int>(values.size())};
  const auto sorted_at = [&](std::size_t index) {
    std::ranges::nth_element(values, values.begin() + static_cast<std::ptrdiff_t>(index));
    return values[index];
  };
  level.median = sorted_at(values.size() / 2);
  if (level.nodes < thresholds.nodes_for_scatter) return level;
  // The scatter comes from the interquartile range. Slow nodes would widen that range, so it is capped at a
  // multiple of the distance from the median to the upper quartile.
  const float lower = sorted_at(values.size() / 4);
  const float widest_range = static_cast<float>(thresholds.widest_lower_quartile) * (upper - level.median);
  const float range = std::min(upper - lower, widest_range);
  level.scatter = static_cast<float>(range / upper / normal_interquartile_range);
  return level;
}

/// Gives the parts of one shape the same scatter for a metric, namely the median of their scatters. Otherwise
/// a fault that many nodes have in one slot would widen the limit for that slot. Parts with values from under
/// five nodes are left as they are.
void pool_scatter(Peers& peers) {
  std::map<std::pair<Shape, MetricId>, std::vector<Level*>> alike;
  for (auto& [key, levels] : peers.levels) {
    const auto& [shape, part] = key;
    for (const MetricId id : metrics_of(part.kind)) {
      if (levels[id].nodes >= thresholds.nodes_for_scatter) alike[{shape, id}].push_back(&levels[id]);
    }
  }
  for (const auto& [key, levels] : alike) {
    const auto own = std::views::transform(levels, &Level::scatter);
    const auto pooled = static_cast<float>(median({own.begin(), own.end()}));
    for (Level* level : levels) level->scatter = pooled;
  }
}

/// One node's rates for the part whose level is wanted.
struct NodeValues {
  const PartValues* part;
  bool has_weak_gpu;
};

/// Returns the level of one metric from the values that count for it, and reorders `values`. With few nodes
/// and a noisy test, the upper quartile is just the luckiest run, so the level is then the median.
Level level_of_metric(MetricId id, std::vector<float>& values) {
  Level level = level_of(values);
  const bool varies = spec_of(all_metrics()[id].test).repeatability != Repeatability::steady;
  if (varies && level.nodes < thresholds.nodes_for_quartile) level.level = level.median;
  return level;
}

/// Appends to `values`, which holds the rates of quiet hosts, those rates of busy hosts that the load has not
/// clearly slowed. It reorders both lists. A slowed rate would lower the level and widen the gap, so that a
/// faulty node could pass.
///
/// A rate counts as slowed if it is over 5% under the level of the quiet hosts, or over 5% under the upper
/// quartile of the busy ones.
void add_values_of_busy_hosts(MetricId id, std::vector<float>& on_busy_hosts, std::vector<float>& values) {
  if (on_busy_hosts.empty()) return;
  // Load only slows a transfer, so the class can reach the higher of the two.
  float reachable = upper_quartile(on_busy_hosts);
  if (!values.empty()) reachable = std::max(reachable, level_of_metric(id, values).level);
  for (const float value : on_busy_hosts) {
    if (value >= (1 - thresholds.least_warning_gap) * reachable) values.push_back(value);
  }
}

/// Returns the level of one metric among these nodes, or a level of NaN if none has a value. `scratch` only
/// saves allocations. The result's `nodes` counts all nodes with a value, but two kinds are left out of the
/// level:
/// - Busy hosts whose rate is clearly slowed.
/// - For rates in pairs and together, nodes with a weak GPU, unless there are no others. A weak GPU leaves
///   more bandwidth to the others, which are then faster than on a healthy node.
Level level_among(const std::vector<NodeValues>& nodes, MetricId id, std::vector<float>& scratch) {
  const auto has_value = [&](const NodeValues& node) { return node.part->values[id] > 0; };
  const auto is_healthy = [&](const NodeValues& node) { return has_value(node) && !node.has_weak_gpu; };
  const auto nodes_with_value = static_cast<int>(std::ranges::count_if(nodes, has_value));
  if (nodes_with_value == 0) return {};
  const bool only_healthy = all_metrics()[id].scope != Scope::solo && std::ranges::any_of(nodes, is_healthy);
  scratch.clear();
  std::vector<float> on_busy_hosts;
  for (const NodeValues& node : nodes) {
    const bool counts = only_healthy ? is_healthy(node) : has_value(node);
    if (!counts) continue;
    std::vector<float>& values = node.part->on_busy_host[id] ? on_busy_hosts : scratch;
    values.push_back(node.part->values[id]);
  }
  add_values_of_busy_hosts(id, on_busy_hosts, scratch);
  Level level = level_of_metric(id, scratch);
  level.nodes = nodes_with_value;
  return level;
}

}  // namespace

void find_levels(const Contributions& contributions, const Peers* earlier, Peers& peers) {
  std::map<std::pair<Shape, Part>, std::vector<NodeValues>> by_part;
  for (const Contribution* contribution : contributions) {
    for (const PartValues& entry : contribution->parts) {
      const Shape shape = shape_of(*contribution->hardware, entry.part.kind);
      by_part[{shape, entry.part}].push_back({&entry, contribution->has_weak_gpu});
    }
  }
  // Start from the earlier levels, so that a part's best one is kept even while no node has a value for
  // it.
  if (earlier != nullptr) peers.levels = earlier->levels;
  std::vector<float> scratch;
  for (const auto& [key, nodes] : by_part) {
    Levels& levels = peers.levels[key];
    const Part& part = key.second;
    for (const MetricId id : metrics_of(part.kind)) {
      const Level before = levels[id];
      Level& level = levels[id];
      level = level_among(nodes, id, scratch);
      // Keep the best level of earlier times, unless the new level reaches it.
      const bool was_better = before.best > 0 && (std::isnan(level.level) || level.level < before.best);
      level.best = was_better ? before.best : level.level;
      level.best_in = was_better ? before.best_in : &peers;
    }
  }
  pool_scatter(peers);
}

}  // namespace linksurvey::check
