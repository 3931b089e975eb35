#include "linksurvey/results/run_metrics.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

#include "asked.hpp"
#include "linksurvey/model/host_link.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::results {
namespace {

/// The rows of one metric of one GPU or NUMA node, in the order in which they were taken.
using Rows = std::span<const Measurement* const>;

bool has_rate(const Measurement& row) {
  return row.status == Status::ok && std::isfinite(row.bytes_per_second) && row.bytes_per_second >= 0;
}

/// Merges the groups of these two GPUs. The merged group keeps the lower of the two `group` numbers.
void join_uplink_groups(std::vector<GpuMetrics>& gpus, GpuPosition first, GpuPosition second) {
  const auto [kept, joined] = std::minmax({gpus[first].group, gpus[second].group});
  for (GpuMetrics& gpu : gpus) {
    if (gpu.group == joined) gpu.group = kept;
  }
}

/// Sets each GPU's `group` to the first GPU on its uplink. Two GPUs are in one group if the topology puts
/// them under one root port, or if they were measured to slow each other.
void find_uplink_groups(const NodeResult& result, RunMetrics& run) {
  for (const GpuRecord& gpu : result.gpus) run.gpus[gpu.gpu].group = gpu.gpu;
  for (const GpuRecord& gpu : result.gpus) {
    // The search always succeeds, because a GPU shares its uplink with itself.
    const auto sharer = std::ranges::find_if(
        result.gpus, [&](const GpuRecord& other) { return gpu.shares_uplink_with(other); });
    join_uplink_groups(run.gpus, gpu.gpu, sharer->gpu);
  }
  for (const SharingGroup& group : run.sharing) {
    for (const GpuPosition gpu : group.gpus) join_uplink_groups(run.gpus, gpu, group.gpus.front());
  }
}

/// Adds a row without a rate to `run.missing`, unless a row there gives the same explanation. Skipped tests
/// are kept once for each reason, and other causes once for each GPU.
void note_missing(RunMetrics& run, const Measurement& row) {
  const auto says_the_same = [&](const Measurement& known) {
    if (known.cause != row.cause) return false;
    const bool is_skipped = row.cause == Cause::not_applicable || row.cause == Cause::no_load;
    return is_skipped ? known.reason == row.reason : known.gpu == row.gpu;
  };
  if (std::ranges::none_of(run.missing, says_the_same)) run.missing.push_back(row);
}

/// Takes a row that crossed the host link, and updates its GPU's bytes moved and highest rates. A row of a
/// soak is also added to `run.soak`, and may lower `run.lowest_soak_link`.
void note_traffic(RunMetrics& run, const Measurement& row) {
  GpuMetrics& gpu = run.gpus[row.gpu];
  gpu.bytes_moved += row.bytes_per_second * row.window_seconds;
  gpu.fastest = std::max(gpu.fastest, row.bytes_per_second);
  if (row.link.known()) {
    // A GPU's first hop is its own link, and `loaded` is the lowest state in which the run saw that link.
    const auto own_hop = std::ranges::find(run.facts.hops, row.gpu, &Hop::gpu);
    if (own_hop != run.facts.hops.end() && row.link == own_hop->loaded)
      gpu.fastest_on_lowest_link = std::max(gpu.fastest_on_lowest_link, row.bytes_per_second);
  }
  if (row.test == TestKind::soak) {
    // The rows of one moment follow each other, and their rates add up to the node's total at that moment.
    const bool is_new_moment = run.soak.empty() || run.soak.back().first != row.at_seconds;
    if (is_new_moment) run.soak.emplace_back(row.at_seconds, 0);
    run.soak.back().second += row.bytes_per_second;
    run.lowest_soak_link = weaker_link(run.lowest_soak_link, row.link);
  }
}

/// Adds a pipeline's row to `run.pipelines`, if it is the first of its metric. A row of the serial pipeline
/// (alone, near memory) also sets its GPU's `possible_overlap_gain` and `expected_serial_rate`. If that row
/// has no efficiency, the gain is unknown, and `run.missing` gets an explanation.
void note_pipeline(RunMetrics& run, const Measurement& row) {
  const bool is_first_of_metric = std::ranges::count(run.pipelines, metric_of(row), metric_of) == 0;
  if (is_first_of_metric) run.pipelines.push_back(row);
  if (row.variant != Variant::serial || row.scope != Scope::solo || row.placement != Placement::near) return;
  // Efficiency is the best possible time divided by the time taken. At 0.4, full overlap would be 2.5 times
  // as fast.
  run.gpus[row.gpu].possible_overlap_gain = 1 / row.efficiency;
  run.gpus[row.gpu].expected_serial_rate =
      static_cast<double>(row.size_bytes) / (row.upload_seconds + row.kernel_seconds + row.download_seconds);
  if (!std::isnan(row.efficiency)) return;
  Measurement explanation = row;
  explanation.cause = Cause::unavailable;
  explanation.reason =
      "the pipeline's best possible time could not be measured, so it is unknown whether copies overlap";
  note_missing(run, explanation);
}

/// Sets `Reading::own`, the displayed rate of each direction. That is the lowest rate for pairs, the rate of
/// the largest size for a sweep, and otherwise the median (of two middle rates, the higher). `scratch` only
/// saves allocations.
void set_displayed_rates(Rows rows, Reading& reading, std::vector<double>& scratch) {
  const Measurement& last = *rows.back();
  for (const bool is_download : {false, true}) {
    scratch.clear();
    for (const Measurement* row : rows) {
      if ((row->direction == Direction::d2h) == is_download) scratch.push_back(row->bytes_per_second);
    }
    if (scratch.empty()) continue;
    // A sweep's rows are in order of size. The largest size gives its rate.
    if (last.test == TestKind::sweep) scratch = {scratch.back()};
    std::ranges::sort(scratch);
    const double lowest = scratch.front();
    const double middle = scratch[scratch.size() / 2];
    reading.own[is_download ? 1 : 0] = last.scope == Scope::pair ? lowest : middle;
  }
}

/// Returns the lowest median rate of any period of `soak_window_seconds` in a soak. `points` are the soak's
/// rates in order, each measured over `point_seconds`. With points of 5 s, a period is any 6 in a row. A
/// shorter soak gives the median of all its points. Of two middle rates the higher is used, because with
/// points of 15 s a period has only two, and a dip of 10 s can lower one of them.
double slowest_period_rate(const std::vector<double>& points, double point_seconds) {
  // The 0.01 keeps a quotient that is barely over a whole number from being rounded up to one more point.
  const double points_per_period =
      point_seconds > 0 ? std::ceil(soak_window_seconds / point_seconds - 0.01) : INFINITY;
  const auto length = static_cast<std::size_t>(std::clamp<double>(points_per_period, 1, points.size()));
  double slowest = INFINITY;
  std::vector<double> period;
  for (std::size_t first = 0; first + length <= points.size(); ++first) {
    period.assign(&points[first], &points[first] + length);
    std::ranges::nth_element(period, period.begin() + std::ssize(period) / 2);
    slowest = std::min(slowest, period[length / 2]);
  }
  return slowest;
}

/// Returns the usual length of a soak's points. A point in which the survey stalled records a shorter time.
double usual_point_seconds(Rows rows) {
  std::vector<double> lengths;
  lengths.reserve(rows.size());
  for (const Measurement* row : rows) lengths.push_back(row->window_seconds);
  return median(std::move(lengths));
}

/// Returns the value that is judged. For most tests that is the last row's rate. For a two-way test it is
/// the sum of an upload and the download after it, or NaN if a direction is missing. For a soak it is that
/// sum in the slowest period. `totals` only saves allocations.
double value_of(Rows rows, std::vector<double>& totals) {
  const Measurement& last = *rows.back();
  if (spec_of(last.test).directions != Directions::both_ways) return last.bytes_per_second;
  totals.clear();
  for (std::size_t index = 1; index < rows.size(); ++index) {
    if (rows[index - 1]->direction == Direction::h2d && rows[index]->direction == Direction::d2h)
      totals.push_back(rows[index - 1]->bytes_per_second + rows[index]->bytes_per_second);
  }
  if (totals.empty()) return unknown_quantity;
  return last.test == TestKind::soak ? slowest_period_rate(totals, usual_point_seconds(rows)) : totals.back();
}

/// Whether the row is from a soak that may have been cut short, because the run did not finish or the GPU
/// failed. Such a soak has not shown what a long load does to the GPU.
bool is_unfinished_soak(const RunMetrics& run, const Measurement& row) {
  return row.test == TestKind::soak &&
         (run.facts.node.ending != Ending::finished || run.facts.gpus[row.gpu].state != GpuState::ready);
}

/// Fills one Reading from its rows, which all have a rate, and marks it as measured or disturbed. There are
/// two exceptions. A two-way test that lacks a direction gets no value to judge, and is not marked. An
/// unfinished soak is marked, but gets no value to judge either.
void fill_reading(const RunMetrics& run, Rows rows, Reading& reading, std::vector<double>& scratch) {
  const Measurement& last = *rows.back();
  reading.concurrent_gpus = static_cast<std::int16_t>(last.concurrent_gpus);
  reading.at_seconds = static_cast<float>(last.at_seconds);
  // Use the CPU load during the slowest row. A short load at another time must not excuse a slow soak.
  reading.foreign_cores =
      static_cast<float>(std::ranges::min(rows, {}, &Measurement::bytes_per_second)->foreign_cores);
  set_displayed_rates(rows, reading, scratch);
  const double value = value_of(rows, scratch);
  if (std::isnan(value)) return;
  if (!is_unfinished_soak(run, last)) reading.value = static_cast<float>(value);
  reading.availability =
      run.facts.gpus[last.gpu].was_disturbed() ? Availability::disturbed : Availability::measured;
}

/// The Reading that a row belongs to. It is null for a host-memory row on a NUMA node that the run does not
/// list.
Reading* reading_of(RunMetrics& run, const Measurement& row, MetricId id) {
  if (spec_of(row.test).crosses != Crosses::host_memory) return &run.gpus[row.gpu].readings[id];
  const auto& nodes = run.facts.numa_nodes;
  const auto numa = std::ranges::find(nodes, row.numa, &NumaNode::os_index);
  return numa == nodes.end() ? nullptr : &run.memories[numa - nodes.begin()][id];
}

/// Keeps what a row says besides its rate: the traffic, the times of a pipeline, the rates of neighbours, and
/// the other attempts.
void note_details(RunMetrics& run, const Measurement& row, MetricId id) {
  if (spec_of(row.test).crosses == Crosses::host_link) note_traffic(run, row);
  if (row.test == TestKind::pipeline) note_pipeline(run, row);
  const bool has_neighbour_rate = row.neighbour_bytes_per_second >= 0;  // It is NaN if no NIC or drive ran.
  if (has_neighbour_rate) {
    run.neighbour_rates.push_back({.metric = id,
                                   .gpu = row.gpu,
                                   .beside = row.neighbour_bytes_per_second,
                                   .alone = row.neighbour_alone_bytes_per_second});
  }
  if (row.attempts > 1) {
    const std::array rates{row.other_bytes_per_second, row.third_bytes_per_second};
    run.other_attempts.push_back({.metric = id,
                                  .gpu = row.gpu,
                                  .partner = row.partner,
                                  .numa = row.numa,
                                  .retests = row.retests,
                                  .rates = rates});
  }
}

/// Fills every Reading of the run from the rows that belong to it. A row that gives a cause for having no
/// rate marks its Reading as `cannot_apply` or `not_measured`, unless other rows give that Reading a value.
/// The function also fills `run.missing`, adds each row's metric to `run.asked`, and calls `note_details`.
void reduce_rows(RunMetrics& run, const std::vector<Measurement>& rows) {
  // First, list each row that has a rate with the Reading that it belongs to.
  std::vector<std::pair<Reading*, const Measurement*>> rated;
  rated.reserve(rows.size());
  for (const Measurement& row : rows) {
    if (row.cause != Cause::none) note_missing(run, row);
    const std::optional<MetricId> id = find_metric(metric_of(row));
    Reading* reading = id ? reading_of(run, row, *id) : nullptr;
    if (reading == nullptr) continue;
    run.asked.set(*id);
    if (has_rate(row)) {
      rated.emplace_back(reading, &row);
      note_details(run, row, *id);
    } else if (row.cause != Cause::none) {
      reading->availability =
          row.cause == Cause::not_applicable ? Availability::cannot_apply : Availability::not_measured;
    }
  }

  // Then fill each Reading from its rows. The pairs sort by the address of the Reading and then by that of
  // the row, so the rows of one Reading come together, in the order in which they were measured.
  std::ranges::sort(rated);
  std::vector<const Measurement*> rows_of_reading;
  std::vector<double> scratch;
  for (std::size_t index = 0; index < rated.size(); ++index) {
    const auto [reading, row] = rated[index];
    rows_of_reading.push_back(row);
    const bool has_more_rows = index + 1 < rated.size() && rated[index + 1].first == reading;
    if (has_more_rows) continue;
    fill_reading(run, rows_of_reading, *reading, scratch);
    rows_of_reading.clear();
  }
}

/// Fills `run.pairs` with the total rate of each pair that `adjacent_pairs` names and that has rows. A pair
/// is `not_measured` unless both of its GPUs have a rate. Other pairs are left out, and so are not judged,
/// because they are measured only on some nodes or only by the full profile.
void add_up_adjacent_pairs(RunMetrics& run, const std::vector<Measurement>& rows) {
  GpuList all;
  for (const GpuRecord& gpu : run.facts.gpus) all.push_back(gpu.gpu);
  const std::vector<GpuList> judged_pairs = adjacent_pairs(all, run.facts);
  // A pair has two rows for each metric, one from each of its GPUs.
  std::map<std::pair<MetricId, GpuList>, std::vector<const Measurement*>> rows_by_pair;
  for (const Measurement& row : rows) {
    if (row.scope != Scope::pair) continue;
    const std::optional<MetricId> id = find_metric(metric_of(row));
    GpuList gpus{std::min(row.gpu, row.partner), std::max(row.gpu, row.partner)};
    if (id && std::ranges::count(judged_pairs, gpus) > 0)
      rows_by_pair[{*id, std::move(gpus)}].push_back(&row);
  }
  for (const auto& [key, both] : rows_by_pair) {
    const auto& [id, gpus] = key;
    Reading& total = run.pairs.emplace_back(PairReading{{gpus[0], gpus[1]}, id}).reading;
    total.availability = Availability::not_measured;
    if (both.size() < 2 || !has_rate(*both[0]) || !has_rate(*both[1])) continue;
    const bool disturbed = run.facts.gpus[gpus[0]].was_disturbed() || run.facts.gpus[gpus[1]].was_disturbed();
    total.availability = disturbed ? Availability::disturbed : Availability::measured;
    total.at_seconds = static_cast<float>(both[0]->at_seconds);
    total.foreign_cores = static_cast<float>(std::fmax(both[0]->foreign_cores, both[1]->foreign_cores));
    total.value = static_cast<float>(both[0]->bytes_per_second + both[1]->bytes_per_second);
  }
}

/// The median, or the lower of two middle values. It is NaN for fewer than two values, since one could be a
/// dip.
double lower_median(std::vector<double>& values) {
  if (values.size() < 2) return unknown_quantity;
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

/// Sets each GPU's `spreads`, which say how much its samples vary in tests that should be steady. Copies
/// over the host link are kept apart from those inside the GPU.
void find_spreads(RunMetrics& run, const std::vector<Measurement>& rows) {
  std::vector<std::vector<double>> over_link(run.gpus.size());
  std::vector<std::vector<double>> inside_gpu(run.gpus.size());
  for (const Measurement& row : rows) {
    const TestSpec& spec = spec_of(row.test);
    if (row.scope != Scope::solo || spec.repeatability != Repeatability::steady) continue;
    if (!has_rate(row) || std::isnan(row.spread) || row.spread < 0) continue;
    auto& spreads = spec.crosses == Crosses::host_link ? over_link : inside_gpu;
    spreads[row.gpu].push_back(row.spread);
  }
  for (std::size_t gpu = 0; gpu < run.gpus.size(); ++gpu)
    run.gpus[gpu].spreads = {.over_link = lower_median(over_link[gpu]),
                             .inside_gpu = lower_median(inside_gpu[gpu])};
}

/// Returns the node's chassis, its processor, and the GPU model that it has most of.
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
  RunMetrics run{.hardware = hardware_class_of(result),
                 .sharing = sharing_groups(result),
                 .completeness = store::completeness_of(result)};
  run.gpus.resize(result.gpus.size());
  run.memories.resize(result.numa_nodes.size());
  find_uplink_groups(result, run);
  for (const GpuRecord& gpu : result.gpus) run.gpus[gpu.gpu].bottleneck = bottleneck_link(result, gpu.gpu);
  const std::vector<Measurement> rows = std::exchange(result.measurements, {});
  run.facts = std::move(result);
  run.facts.hwloc_xml = std::string();  // It is large, and nothing that reads a RunMetrics needs it.
  run.asked = asked_metrics(run.facts.node);
  reduce_rows(run, rows);
  add_up_adjacent_pairs(run, rows);
  find_spreads(run, rows);
  return run;
}

MetricKey stored_key(MetricKey key, std::size_t gpus) {
  if (gpus == 1 && key.variant != Variant::command) key.scope = Scope::solo;
  return key;
}

const NeighbourReading* neighbour_reading(const RunMetrics& run, GpuPosition gpu, MetricId id) {
  const auto found = std::ranges::find_if(run.neighbour_rates, [&](const NeighbourReading& reading) {
    return reading.gpu == gpu && reading.metric == id;
  });
  return found == run.neighbour_rates.end() ? nullptr : &*found;
}

std::vector<const Neighbour*> neighbours_of(const NodeResult& node, GpuPosition gpu, Variant kind) {
  const GpuRecord& record = node.gpus[gpu];
  std::vector<const Neighbour*> found;
  if (record.root_port.empty() || !copies_over_pcie(record)) return found;
  for (const Neighbour& neighbour : node.neighbours) {
    if (neighbour.root_port == record.root_port && neighbour.kind() == kind) found.push_back(&neighbour);
  }
  return found;
}

std::vector<GpuList> uplink_groups(const RunMetrics& run) {
  std::map<GpuPosition, GpuList> members;
  for (const GpuRecord& gpu : run.facts.gpus) members[run.gpus[gpu.gpu].group].push_back(gpu.gpu);
  std::vector<GpuList> groups;
  groups.reserve(members.size());
  for (auto& [first, gpus] : members) groups.push_back(std::move(gpus));
  return groups;
}

std::vector<std::string> card_addresses(const RunMetrics& run) {
  std::vector<std::string> addresses;
  for (const GpuRecord& gpu : run.facts.gpus) {
    // The GPUs are in PCI order, so those that share a card follow each other.
    if (addresses.empty() || addresses.back() != gpu.pci) addresses.push_back(gpu.pci);
  }
  return addresses;
}

}  // namespace linksurvey::results
