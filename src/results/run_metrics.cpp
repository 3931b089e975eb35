#include "linksurvey/results/run_metrics.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::results {
namespace {

bool has_rate(const Measurement& row) {
  return row.status == Status::ok && std::isfinite(row.bytes_per_second) && row.bytes_per_second >= 0;
}

void join_uplink_groups(std::vector<GpuMetrics>& gpus, int first, int second) {
  const auto [kept, joined] = std::minmax({gpus[first].group, gpus[second].group});
  for (GpuMetrics& gpu : gpus) {
    if (gpu.group == joined) gpu.group = kept;
  }
}

void find_uplink_groups(const NodeResult& result, RunMetrics& run) {
  for (const GpuRecord& gpu : result.gpus) run.gpus[gpu.gpu].group = gpu.gpu;
  for (const GpuRecord& gpu : result.gpus) {
    const auto sharer = std::ranges::find_if(result.gpus, [&](const GpuRecord& other) {
      return other.pci == gpu.pci || (!gpu.root_port.empty() && other.root_port == gpu.root_port);
    });
    join_uplink_groups(run.gpus, gpu.gpu, sharer->gpu);
  }
  for (const SharingGroup& group : run.sharing) {
    for (const GpuPosition gpu : group.gpus) join_uplink_groups(run.gpus, gpu, group.gpus.front());
  }
}

/// `window` is a row, or for duplex the less steady of its two.
void note_steadiness(const Measurement& window, double shortest_window_seconds, Steadiness& steadiness) {
  constexpr double wide_spread = 0.25;
  constexpr double tight_spread = 0.02;
  ++steadiness.windows;
  steadiness.samples += window.sample_count;
  steadiness.slow_samples += window.slow_samples;
  if (window.slow_samples > 0) ++steadiness.with_slow_samples;
  if (window.spread > wide_spread) ++steadiness.widely_spread;
  if (window.slow_samples > 0.45 * window.sample_count) ++steadiness.mostly_slow;
  // A few strays are outside the spread's percentiles, but they make sampling go on. So does a near copy that
  // is only slow.
  const bool near_copy = window.test == TestKind::copy && window.placement == Placement::near;
  const bool sampled_again = !near_copy && window.window_seconds > 1.5 * shortest_window_seconds;
  if (sampled_again && window.slow_samples == 0 && window.spread < tight_spread) ++steadiness.with_strays;
  if (window.spread > steadiness.widest_spread) {
    steadiness.widest_spread = window.spread;
    steadiness.widest_figure = find_metric(metric_of(window)).value_or(0);
  }
}

/// Collects one run's rows into figures.
class Digester {
 public:
  Digester(const NodeResult& result, RunMetrics& run)
      : result_(result), run_(run), pair_sums_(result.gpus.size()), soak_points_(result.gpus.size()) {}

  void add_rows() {
    const std::vector<Measurement>& rows = result_.measurements;
    for (std::size_t index = 0; index < rows.size(); ++index) {
      const Measurement& row = rows[index];
      const std::optional<MetricId> id = find_metric(metric_of(row));
      if (!has_rate(row) || !id) continue;
      note_traffic(row);
      if (row.test != TestKind::duplex && row.test != TestKind::soak) {
        add_figure(*id, row, row.bytes_per_second);
      } else if (index > 0 && is_other_direction(rows[index - 1], row)) {
        const Measurement& other = rows[index - 1];
        add_figure(*id, other.spread > row.spread ? other : row,
                   other.bytes_per_second + row.bytes_per_second);
      }
    }
    for (std::size_t gpu = 0; gpu < run_.gpus.size(); ++gpu) finish_gpu(gpu);
  }

 private:
  struct PairSums {
    std::array<double, metric_count> rates{};
    std::array<int, metric_count> counts{};
  };

  static bool is_other_direction(const Measurement& first, const Measurement& second) {
    return has_rate(first) && first.gpu == second.gpu && metric_of(first) == metric_of(second) &&
           first.direction == Direction::h2d && second.direction == Direction::d2h;
  }

  void note_traffic(const Measurement& row) {
    if (row.test == TestKind::device_copy || row.test == TestKind::host_memory) return;
    GpuMetrics& gpu = run_.gpus[row.gpu];
    gpu.bytes_moved += row.bytes_per_second * row.window_seconds;
    gpu.fastest = std::max(gpu.fastest, row.bytes_per_second);
    if (row.link.known()) {
      const auto own = std::ranges::find(result_.hops, row.gpu, &Hop::gpu);
      if (own != result_.hops.end() && row.link == own->loaded)
        gpu.fastest_on_lowest_link = std::max(gpu.fastest_on_lowest_link, row.bytes_per_second);
    }
    if (row.scope != Scope::node) return;
    run_.most_together = std::max(run_.most_together, row.concurrent_gpus);
    run_.fewest_together =
        std::min(run_.fewest_together > 0 ? run_.fewest_together : row.concurrent_gpus, row.concurrent_gpus);
  }

  void add_figure(MetricId id, const Measurement& row, double rate) {
    if (row.test == TestKind::host_memory) {
      // A part of the cores cannot show what the memory gives.
      const auto numa = std::ranges::find(result_.numa_nodes, row.numa, &NumaNode::os_index);
      if (numa != result_.numa_nodes.end() && numa->allowed_cores >= numa->cores)
        run_.memories[numa - result_.numa_nodes.begin()][id] = static_cast<float>(rate);
    } else if (row.test == TestKind::soak) {
      soak_points_[row.gpu].push_back(rate);
      soak_figure_ = id;
    } else if (row.scope != Scope::pair) {
      add_own_figure(id, row, rate);
    } else if (row.partner >= 0 && run_.gpus[row.partner].group == run_.gpus[row.gpu].group) {
      pair_sums_[row.gpu].rates[id] += rate;
      ++pair_sums_[row.gpu].counts[id];
    }
  }

  /// A sweep's sizes come in rising order, so its largest is the one that stays.
  void add_own_figure(MetricId id, const Measurement& row, double rate) {
    GpuMetrics& gpu = run_.gpus[row.gpu];
    gpu.rates[id] = static_cast<float>(rate);
    if (row.scope != Scope::solo) return;
    gpu.spreads[id] = static_cast<float>(row.spread);
    gpu.slow_medians[id] = row.slow_samples > 0 && 2 * row.slow_samples >= row.sample_count;
    // A copy inside the GPU can add to the evidence, but a steady one says nothing for the link.
    if (row.test == TestKind::copy || row.test == TestKind::duplex || row.test == TestKind::kernel_copy ||
        (row.test == TestKind::device_copy && row.slow_samples > 0))
      note_steadiness(row, result_.node.window_seconds, gpu.steadiness);
    if (row.variant == Variant::serial && row.placement == Placement::near)
      gpu.promised_gain = 1 / row.efficiency;
  }

  void finish_gpu(std::size_t gpu) {
    MetricValues& rates = run_.gpus[gpu].rates;
    // A soak is there to find a bad spell, which its median would hide.
    if (!soak_points_[gpu].empty())
      rates[soak_figure_] = static_cast<float>(quantile(soak_points_[gpu], 0.1));
    const PairSums& pairs = pair_sums_[gpu];
    for (MetricId id = 0; id < metric_count; ++id) {
      if (pairs.counts[id] > 0) rates[id] = static_cast<float>(pairs.rates[id] / pairs.counts[id]);
    }
  }

  const NodeResult& result_;
  RunMetrics& run_;
  std::vector<PairSums> pair_sums_;
  std::vector<std::vector<double>> soak_points_;
  MetricId soak_figure_ = 0;
};

void share_out_evenly(std::vector<GpuMetrics>& gpus) {
  std::vector<std::pair<double, int>> totals(gpus.size());
  for (MetricId id = 0; id < metric_count; ++id) {
    if (all_metrics()[id].scope == Scope::solo) continue;
    std::ranges::fill(totals, std::pair(0.0, 0));
    for (const GpuMetrics& gpu : gpus) {
      if (std::isnan(gpu.rates[id])) continue;
      totals[gpu.group].first += gpu.rates[id];
      ++totals[gpu.group].second;
    }
    for (GpuMetrics& gpu : gpus) {
      const auto [total, members] = totals[gpu.group];
      if (!std::isnan(gpu.rates[id])) gpu.rates[id] = static_cast<float>(total / members);
    }
  }
}

std::vector<Measurement> first_missing_results(const std::vector<Measurement>& rows) {
  std::vector<Measurement> missing_results;
  for (const Measurement& row : rows) {
    if (row.cause == Cause::none || row.cause == Cause::not_applicable) continue;
    const auto is_alike = [&](const Measurement& missing_result) {
      return missing_result.gpu == row.gpu && missing_result.cause == row.cause;
    };
    if (std::ranges::none_of(missing_results, is_alike)) missing_results.push_back(row);
  }
  return missing_results;
}

}  // namespace

RunMetrics run_metrics(NodeResult&& result) {
  RunMetrics run;
  run.gpus.resize(result.gpus.size());
  run.memories.resize(result.numa_nodes.size());
  run.sharing = sharing_groups(result);
  find_uplink_groups(result, run);
  Digester(result, run).add_rows();
  share_out_evenly(run.gpus);
  run.facts = {.node = std::move(result.node),
               .numa_nodes = std::move(result.numa_nodes),
               .gpus = std::move(result.gpus),
               .hops = std::move(result.hops),
               .measurements = first_missing_results(result.measurements)};
  return run;
}

void ResultSet::add(NodeResult&& result) {
  if (!runs.empty() && result.node.simulated != simulated()) {
    const std::string& first = runs.front().facts.node.name;
    throw InputError(
        fmt::format("the run of {} is simulated and that of {} is real: the two are never judged together",
                    simulated() ? first : result.node.name, simulated() ? result.node.name : first));
  }
  runs.push_back(run_metrics(std::move(result)));
}

}  // namespace linksurvey::results
