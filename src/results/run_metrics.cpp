#include "linksurvey/results/run_metrics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "linksurvey/model/host_link.hpp"
#include "linksurvey/support/statistics.hpp"
#include "missing.hpp"

namespace linksurvey::results {
namespace {

/// Spreads of samples: what no healthy host has shown, and what a quiet one stays under.
constexpr double wide_spread = 0.25;
constexpr double tight_spread = 0.02;
/// From this share of slow samples, the median is interpolated towards one.
constexpr double mostly_slow_share = 0.45;

/// The rows of one metric of one GPU or NUMA node, in the order in which they were taken.
using Rows = std::span<const Measurement* const>;

bool has_rate(const Measurement& row) {
  return row.status == Status::ok && std::isfinite(row.bytes_per_second) && row.bytes_per_second >= 0;
}

void join_uplink_groups(std::vector<GpuMetrics>& gpus, GpuPosition first, GpuPosition second) {
  const auto [kept, joined] = std::minmax({gpus[first].group, gpus[second].group});
  for (GpuMetrics& gpu : gpus) {
    if (gpu.group == joined) gpu.group = kept;
  }
}

void find_uplink_groups(const NodeResult& result, RunMetrics& run) {
  for (const GpuRecord& gpu : result.gpus) run.gpus[gpu.gpu].group = gpu.gpu;
  for (const GpuRecord& gpu : result.gpus) {
    const auto sharer = std::ranges::find_if(
        result.gpus, [&](const GpuRecord& other) { return gpu.shares_uplink_with(other); });
    join_uplink_groups(run.gpus, gpu.gpu, sharer->gpu);
  }
  for (const SharingGroup& group : run.sharing) {
    for (const GpuPosition gpu : group.gpus) join_uplink_groups(run.gpus, gpu, group.gpus.front());
  }
}

void note_steadiness(const Measurement& window, MetricId id, double shortest_window_seconds,
                     Steadiness& steadiness) {
  ++steadiness.windows;
  steadiness.samples += window.sample_count;
  steadiness.slow_samples += window.slow_samples;
  if (window.slow_samples > 0) ++steadiness.with_slow_samples;
  if (window.slow_samples > 0 && spec_of(window.test).crosses == Crosses::host_link)
    ++steadiness.slow_over_link;
  if (window.spread > wide_spread) ++steadiness.widely_spread;
  if (window.slow_samples > mostly_slow_share * window.sample_count) ++steadiness.mostly_slow;
  // A few stray samples do not show in the spread, but they cause a second round. In format 1, a near copy
  // also got more rounds for being slow, so there that says nothing.
  const bool near_copy = window.test == TestKind::copy && window.placement == Placement::near;
  const bool sampled_again = !near_copy && window.window_seconds > 1.5 * shortest_window_seconds;
  if (sampled_again && window.slow_samples == 0 && window.spread < tight_spread) ++steadiness.with_strays;
  if (window.spread > steadiness.widest_spread) {
    steadiness.widest_spread = window.spread;
    steadiness.widest_metric = id;
  }
}

void note_traffic(RunMetrics& run, const Measurement& row) {
  GpuMetrics& gpu = run.gpus[row.gpu];
  gpu.bytes_moved += row.bytes_per_second * row.window_seconds;
  gpu.fastest = std::max(gpu.fastest, row.bytes_per_second);
  if (row.link.known()) {
    const auto own = std::ranges::find(run.facts.hops, row.gpu, &Hop::gpu);
    if (own != run.facts.hops.end() && row.link == own->loaded)
      gpu.fastest_on_lowest_link = std::max(gpu.fastest_on_lowest_link, row.bytes_per_second);
  }
  if (row.test == TestKind::soak) {
    if (run.soak.empty() || run.soak.back().first != row.at_seconds) run.soak.emplace_back(row.at_seconds, 0);
    run.soak.back().second += row.bytes_per_second;
    run.lowest_soak_link = weaker_link(run.lowest_soak_link, row.link);
  }
  if (row.scope != Scope::node) return;
  run.most_together = std::max(run.most_together, row.concurrent_gpus);
  run.fewest_together =
      std::min(run.fewest_together > 0 ? run.fewest_together : row.concurrent_gpus, row.concurrent_gpus);
}

void note_pipeline(RunMetrics& run, const Measurement& row) {
  if (std::ranges::count(run.pipelines, metric_of(row), metric_of) == 0) run.pipelines.push_back(row);
  if (row.variant != Variant::serial || row.scope != Scope::solo || row.placement != Placement::near) return;
  run.gpus[row.gpu].promised_gain = 1 / row.efficiency;
  run.gpus[row.gpu].stages_in_turn =
      static_cast<double>(row.size_bytes) / (row.upload_seconds + row.kernel_seconds + row.download_seconds);
  if (!std::isnan(row.efficiency)) return;
  Measurement bound = row;
  bound.cause = Cause::unavailable;
  bound.reason = "its bound could not be measured, so nothing shows whether copies overlap";
  note_missing(run, bound);
}

void reduce_own(Rows rows, Reading& reading, std::vector<double>& scratch) {
  const Measurement& last = *rows.back();
  for (const bool d2h : {false, true}) {
    scratch.clear();
    for (const Measurement* row : rows) {
      if ((row->direction == Direction::d2h) == d2h) scratch.push_back(row->bytes_per_second);
    }
    if (scratch.empty()) continue;
    // A sweep's sizes come in rising order, and the largest stands for it.
    if (last.test == TestKind::sweep) scratch = {scratch.back()};
    std::ranges::sort(scratch);
    reading.own[d2h ? 1 : 0] = scratch[last.scope == Scope::pair ? 0 : scratch.size() / 2];
  }
}

/// Returns the least steady of the last rows, or null where the rows give nothing to judge.
const Measurement* reduce_judged(const RunMetrics& run, Rows rows, Reading& reading,
                                 std::vector<double>& rates) {
  const bool both_ways = spec_of(rows.front()->test).directions == Directions::both_ways;
  const Measurement* window = nullptr;
  rates.clear();
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const Measurement& row = *rows[index];
    if (!both_ways) {
      if (row.scope == Scope::pair &&
          (row.partner < 0 || run.gpus[row.partner].group != run.gpus[row.gpu].group))
        continue;
      window = &row;
      rates.push_back(row.bytes_per_second);
    } else if (index > 0 && row.direction == Direction::d2h && rows[index - 1]->direction == Direction::h2d) {
      window = rows[index - 1]->spread > row.spread ? rows[index - 1] : &row;
      rates.push_back(rows[index - 1]->bytes_per_second + row.bytes_per_second);
    }
  }
  if (window == nullptr) return nullptr;
  double rate = rates.back();
  if (window->test == TestKind::soak) rate = quantile(rates, soak_quantile);
  if (window->scope == Scope::pair) rate = std::accumulate(rates.begin(), rates.end(), 0.0) / rates.size();
  reading.judged = static_cast<float>(rate);
  return window;
}

/// A fault gives the same rate each time, and a dip does not.
bool attempts_agree(Rows rows) {
  double kept = 0;
  double other = 0;
  for (const Measurement* row : rows) {
    kept += row->bytes_per_second;
    other += row->other_bytes_per_second;
  }
  return std::abs(other / kept - 1) < std::max(tight_spread, spec_of(rows.back()->test).scatter);
}

void reduce(RunMetrics& run, MetricId id, Rows rows, Reading& reading, std::vector<double>& scratch) {
  const Measurement& last = *rows.back();
  const TestSpec& spec = spec_of(last.test);
  reading.concurrent_gpus = static_cast<std::int16_t>(last.concurrent_gpus);
  reading.best_of_two = last.attempts > 1;
  reading.repeated = attempts_agree(rows);
  // The slowest row's, so that a moment's load does not excuse a whole soak.
  reading.foreign_cores =
      static_cast<float>(std::ranges::min(rows, {}, &Measurement::bytes_per_second)->foreign_cores);
  reduce_own(rows, reading, scratch);
  const Measurement* window = reduce_judged(run, rows, reading, scratch);
  if (window == nullptr && spec.directions == Directions::both_ways) return;
  reading.availability =
      run.facts.gpus[last.gpu].was_disturbed() ? Availability::set_aside : Availability::measured;
  if (last.scope != Scope::solo || last.test == TestKind::soak || spec.crosses == Crosses::host_memory)
    return;
  reading.spread = static_cast<float>(window->spread);
  reading.slow_median = window->slow_samples > 0 && 2 * window->slow_samples >= window->sample_count;
  // A copy inside the GPU can add to the evidence, but a steady one says nothing for the link.
  const bool link_copy = spec.judged_by_peers && spec.sizing == Sizing::copy;
  if (link_copy || (spec.crosses == Crosses::device_memory && window->slow_samples > 0))
    note_steadiness(*window, id, run.facts.node.window_seconds, run.gpus[last.gpu].steadiness);
}

/// Null for the memory of a NUMA node that the run does not list.
Reading* reading_of(RunMetrics& run, const Measurement& row, MetricId id) {
  if (spec_of(row.test).crosses != Crosses::host_memory) return &run.gpus[row.gpu].readings[id];
  const auto& nodes = run.facts.numa_nodes;
  const auto numa = std::ranges::find(nodes, row.numa, &NumaNode::os_index);
  return numa == nodes.end() ? nullptr : &run.memories[numa - nodes.begin()][id];
}

void reduce_rows(RunMetrics& run, const std::vector<Measurement>& rows) {
  std::vector<std::pair<Reading*, const Measurement*>> rated;
  rated.reserve(rows.size());
  for (const Measurement& row : rows) {
    if (row.cause != Cause::none) note_missing(run, row);
    const std::optional<MetricId> id = find_metric(metric_of(row));
    Reading* reading = id ? reading_of(run, row, *id) : nullptr;
    if (reading == nullptr) continue;
    if (has_rate(row)) {
      rated.emplace_back(reading, &row);
      if (spec_of(row.test).crosses == Crosses::host_link) note_traffic(run, row);
      if (row.test == TestKind::pipeline) note_pipeline(run, row);
    } else if (row.cause != Cause::none) {
      reading->availability =
          row.cause == Cause::not_applicable ? Availability::cannot_apply : Availability::not_measured;
    }
  }
  std::ranges::sort(rated);
  std::vector<const Measurement*> alike;
  std::vector<double> scratch;
  for (std::size_t index = 0; index < rated.size(); ++index) {
    const auto [reading, row] = rated[index];
    alike.push_back(row);
    if (index + 1 < rated.size() && rated[index + 1].first == reading) continue;
    reduce(run, metric_id(metric_of(*row)), alike, *reading, scratch);
    alike.clear();
  }
}

void average_over_uplinks(std::vector<GpuMetrics>& gpus) {
  std::vector<std::pair<double, int>> totals(gpus.size());
  for (MetricId id = 0; id < metric_count; ++id) {
    if (all_metrics()[id].scope == Scope::solo) continue;
    std::ranges::fill(totals, std::pair(0.0, 0));
    for (const GpuMetrics& gpu : gpus) {
      if (std::isnan(gpu.readings[id].judged)) continue;
      totals[gpu.group].first += gpu.readings[id].judged;
      ++totals[gpu.group].second;
    }
    for (GpuMetrics& gpu : gpus) {
      const auto [total, members] = totals[gpu.group];
      if (float& rate = gpu.readings[id].judged; !std::isnan(rate))
        rate = static_cast<float>(total / members);
    }
  }
}

HardwareClass hardware_class_of(const NodeResult& node) {
  HardwareClass hardware{node.node.system, node.node.cpu_model};
  std::ptrdiff_t most = 0;
  for (const GpuRecord& gpu : node.gpus) {
    const std::ptrdiff_t count = std::ranges::count(node.gpus, gpu.model, &GpuRecord::model);
    if (gpu.model.empty() || count <= most) continue;
    most = count;
    hardware.gpu_model = gpu.model;
  }
  return hardware;
}

}  // namespace

std::string HardwareClass::name() const {
  std::string text;
  for (const std::string* part : {&system, &cpu_model, &gpu_model}) {
    if (!part->empty()) text += (text.empty() ? "" : " / ") + *part;
  }
  return text.empty() ? "unknown hardware" : text;
}

RunMetrics run_metrics(NodeResult result) {
  RunMetrics run{.hardware = hardware_class_of(result), .sharing = sharing_groups(result)};
  run.gpus.resize(result.gpus.size());
  run.memories.resize(result.numa_nodes.size());
  find_uplink_groups(result, run);
  for (const GpuRecord& gpu : result.gpus) run.gpus[gpu.gpu].bottleneck = bottleneck_link(result, gpu.gpu);
  const std::vector<Measurement> rows = std::exchange(result.measurements, {});
  run.facts = std::move(result);
  run.facts.hwloc_xml = std::string();
  reduce_rows(run, rows);
  average_over_uplinks(run.gpus);
  note_absent_rows(run);
  return run;
}

}  // namespace linksurvey::results
