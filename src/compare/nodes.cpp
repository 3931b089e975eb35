#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "linksurvey/support/statistics.hpp"
#include "values.hpp"

namespace linksurvey::compare {
namespace {

// A fleet has hundreds of thousands of rates, so a change is named only if it is six times the usual scatter.
// That limit is kept between 5% and 15%. Without the upper bound, a small group in which every GPU changed
// would take its own change for noise.
constexpr double deviations_of_a_move = 6;
constexpr double least_named_move = 0.05;
constexpr double always_named_move = 0.15;

/// Two totals can be compared only if all of this is equal.
struct TotalKey {
  ComparedMetric metric;
  int place = 0;
  ComparedSettings settings;
  int concurrent_gpus = 0;

  auto operator<=>(const TotalKey&) const = default;
};

/// Whether the metric is a rate that is steady enough to show that one node has changed. Pairs, pageable
/// copies and loaded copies vary too much on healthy nodes.
bool is_steady_rate(const ComparedMetric& metric) {
  return metric.quantity == ComparedQuantity::rate && metric.key.scope != Scope::pair &&
         metric.key.test != TestKind::pageable && metric.key.test != TestKind::loaded_copy;
}

/// Returns the rates of a job that are steady enough to compare, each from its best run. Copies that run at
/// the same time share a link unevenly, so their rates are added up: a duplex test gives one total for both
/// directions, and a test together gives one total for all GPUs.
std::map<TotalKey, double> steady_totals(const ComparedJob& job) {
  std::map<TotalKey, double> best;
  for (const ComparedRun& run : job.runs) {
    std::map<TotalKey, double> totals;
    for (const ComparedValue& value : run.values) {
      const bool whole_node = value.metric.key.scope == Scope::node;
      const bool total_lacks_disturbed_gpus = whole_node && run.disturbed > 0;
      if (!is_steady_rate(value.metric) || total_lacks_disturbed_gpus) continue;
      // Rates that are to be added up get the same key, which has no place or no direction.
      TotalKey key{.metric = value.metric,
                   .place = whole_node ? unknown_count : value.place,
                   .settings = run.settings,
                   .concurrent_gpus = value.concurrent_gpus};
      if (spec_of(key.metric.key.test).directions == Directions::both_ways)
        key.metric.key.direction = Direction::none;
      totals[key] += value.value;
    }
    for (const auto& [key, total] : totals) best[key] = std::max(best[key], total);
  }
  return best;
}

/// Fills `node.moves` with every steady rate that both jobs measured in the same way, however little it
/// changed, and sets `node.metrics_compared` to their number. If the jobs measured a rate with different
/// settings, or with a different number of GPUs at once, `node.unlike` names that difference.
void match_rates_of_jobs(BeforeAndAfter& node, const ComparedJob& before, const ComparedJob& after) {
  const std::map<TotalKey, double> earlier = steady_totals(before);
  std::set<std::string> unlike;
  for (const auto& [key, total] : steady_totals(after)) {
    if (const auto same = earlier.find(key); same != earlier.end()) {
      MetricMove& move =
          node.moves.emplace_back(MetricMove{.metric = key.metric, .before = same->second, .after = total});
      if (key.metric.key.test == TestKind::host_memory) {
        move.numa = NumaId{key.place};
      } else {
        move.gpu = GpuPosition{key.place};  // The place of a node's total equals `no_gpu`.
      }
      continue;
    }
    // Look for the same rate with other settings. The keys are sorted by metric and place first.
    const auto other = earlier.lower_bound({key.metric, key.place});
    const bool was_measured_before =
        other != earlier.end() && other->first.metric == key.metric && other->first.place == key.place;
    if (!was_measured_before) continue;
    for (std::string& cause : unlike_settings(key.settings, other->first.settings))
      unlike.insert(std::move(cause));
    if (key.concurrent_gpus != other->first.concurrent_gpus) unlike.emplace("number of GPUs at once");
  }
  node.unlike.assign(unlike.begin(), unlike.end());
  node.metrics_compared = static_cast<int>(node.moves.size());
}

/// Returns the positions whose UUID differs between the two runs. An unknown UUID does not count as a change.
GpuList positions_with_new_cards(const NodeResult& before, const NodeResult& after) {
  GpuList positions;
  for (GpuPosition gpu{}; gpu < std::min(std::ssize(before.gpus), std::ssize(after.gpus)); ++gpu) {
    const auto& [old, now] = std::tie(before.gpus[gpu].uuid, after.gpus[gpu].uuid);
    if (!old.empty() && !now.empty() && old != now) positions.push_back(gpu);
  }
  return positions;
}

double log_change(const MetricMove& move) { return std::log(move.after / move.before); }

/// Drops the changes that are within noise from each node's `moves`, and sorts the rest with the largest
/// first. The limit for a test is six times the scatter of its changes over all nodes of the class, but at
/// least 5% and at most 15%. For example, a scatter of 2% drops changes of up to about 12%.
void keep_moves_beyond_noise(std::vector<BeforeAndAfter>& nodes, const NodeHistories& histories) {
  using NoiseKey = std::pair<std::string_view, TestKind>;
  const auto class_of_node = [&](const BeforeAndAfter& node) -> std::string_view {
    return histories.at(node.node).back().runs.back().hardware_class;
  };
  std::map<NoiseKey, std::vector<double>> changes;
  for (const BeforeAndAfter& node : nodes) {
    const std::string_view hardware = class_of_node(node);
    for (const MetricMove& move : node.moves)
      changes[{hardware, move.metric.key.test}].push_back(log_change(move));
  }
  std::map<NoiseKey, double> limits;
  for (auto& [key, values] : changes) {
    limits[key] = std::clamp(deviations_of_a_move * robust_deviation(std::move(values)), least_named_move,
                             always_named_move);
  }
  for (BeforeAndAfter& node : nodes) {
    const std::string_view hardware = class_of_node(node);
    std::erase_if(node.moves, [&](const MetricMove& move) {
      return std::abs(log_change(move)) <= limits.at({hardware, move.metric.key.test});
    });
    std::ranges::stable_sort(node.moves, {},
                             [](const MetricMove& move) { return -std::abs(log_change(move)); });
  }
}

}  // namespace

std::vector<BeforeAndAfter> before_and_after(const NodeHistories& histories) {
  std::vector<BeforeAndAfter> nodes;
  for (const auto& [name, jobs] : histories) {
    if (jobs.size() < 2) continue;
    const ComparedJob& before = jobs[jobs.size() - 2];
    const ComparedJob& after = jobs.back();
    BeforeAndAfter& node = nodes.emplace_back(BeforeAndAfter{name, before.standing, after.standing});
    node.new_cards =
        positions_with_new_cards(before.runs.back().metrics->facts, after.runs.back().metrics->facts);
    match_rates_of_jobs(node, before, after);
    // Rates of different hardware are not comparable, so the matches are discarded.
    if (node.metrics_compared > 0 && before.runs.back().hardware_class != after.runs.back().hardware_class) {
      node.unlike = {"hardware class"};
      node.moves.clear();
      node.metrics_compared = 0;
    }
  }
  keep_moves_beyond_noise(nodes, histories);
  return nodes;
}

}  // namespace linksurvey::compare
