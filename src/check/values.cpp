#include "values.hpp"

#include <algorithm>
#include <set>

#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::check {
namespace {

using results::Availability;
using results::Reading;
using results::RunMetrics;

/// Whether the test ran and gave rates, even if they were disturbed.
bool has_run(Availability availability) {
  return availability == Availability::disturbed || availability == Availability::measured;
}

/// Converts a stored rate. One that ran but has no value to judge, as after an unfinished soak, counts as not
/// measured.
Result result_of(const Reading& reading) {
  const bool lacks_value = std::isnan(reading.value) && has_run(reading.availability);
  return {lacks_value ? Availability::not_measured : reading.availability, reading.value, reading.at_seconds,
          reading.foreign_cores};
}

/// Returns the metric under which the run stored the GPU's result for `id`. That is `id` itself, except that
/// a test together is stored as alone if it had only one GPU to run on.
MetricId stored_metric(const RunMetrics& run, GpuPosition gpu, MetricId id) {
  const MetricKey& key = all_metrics()[id];
  if (key.scope != Scope::node) return id;
  // If the run has no soak together for this GPU, any soak that it has is stored as alone.
  const bool soaked_alone =
      key.test == TestKind::soak && run.gpus[gpu].readings[id].availability == Availability::not_asked;
  const std::size_t gpus_in_test = soaked_alone ? 1 : run.gpus.size();
  return metric_id(results::stored_key(key, gpus_in_test));
}

/// Returns the sum of the GPUs' rates. It counts as measured only if all of those rates do. It has the time
/// of the last GPU's rate, and the highest host load of any.
Result total_of(const RunMetrics& run, const GpuList& gpus, MetricId id) {
  Result total{.availability = Availability::measured, .value = 0};
  for (const GpuPosition gpu : gpus) {
    const Result own = result_of(run.gpus[gpu].readings[stored_metric(run, gpu, id)]);
    // The enum rises from `not_asked` to `measured`, so this keeps the worst.
    total.availability = std::min(total.availability, own.availability);
    total.value += own.value;
    total.at_seconds = own.at_seconds;
    total.foreign_cores = std::fmax(total.foreign_cores, own.foreign_cores);
  }
  return total;
}

/// Whether this is the test beside a NIC or a drive. The one beside the user's command runs on all GPUs
/// together.
bool is_beside_neighbour(const MetricKey& key) {
  return key.test == TestKind::beside && key.scope == Scope::solo;
}

/// Returns the total rate of an uplink in a `beside` test, which is one GPU's rate plus that of the uplink's
/// NICs or drives. The GPUs of the uplink ran the test in turn, and the highest total counts. GPUs beside
/// which no device ran are skipped. The value is NaN if any of the remaining GPUs has no rate, or if all were
/// skipped.
Result total_with_neighbours(const RunMetrics& run, const GpuList& gpus, MetricId id) {
  Result best;
  for (const GpuPosition gpu : gpus) {
    const results::NeighbourReading* neighbours = results::neighbour_reading(run, gpu, id);
    if (neighbours == nullptr) continue;
    Result total = result_of(run.gpus[gpu].readings[id]);
    total.value += neighbours->beside;
    if (std::isnan(total.value)) return total;
    if (std::isnan(best.value) || total.value > best.value) best = total;
  }
  return best;
}

/// Whether any of these GPUs shares its uplink with a device that the survey can put under load. `kind` is
/// `nic` or `drive`.
bool has_loadable_neighbour(const NodeResult& node, const GpuList& gpus, Variant kind) {
  return std::ranges::any_of(gpus, [&](GpuPosition gpu) {
    return std::ranges::any_of(results::neighbours_of(node, gpu, kind), &Neighbour::loadable);
  });
}

/// One rate of a part in one run. For a part of several GPUs it is their total.
Result rate_in(const RunMetrics& run, const Part& part, MetricId id) {
  if (part.kind == Part::uplink && is_beside_neighbour(all_metrics()[id]))
    return total_with_neighbours(run, part.gpus, id);
  if (part.kind == Part::memory) {
    const std::vector<NumaNode>& nodes = run.facts.numa_nodes;
    const auto numa = std::ranges::find(nodes, NumaId{part.number}, &NumaNode::os_index);
    return numa == nodes.end() ? Result{Availability::not_asked}
                               : result_of(run.memories[numa - nodes.begin()][id]);
  }
  if (part.kind == Part::pair) {
    // A pair's total is stored separately, because a GPU may have run with several partners.
    for (const results::PairReading& pair : run.pairs) {
      if (pair.metric == id && std::ranges::equal(pair.gpus, part.gpus)) return result_of(pair.reading);
    }
    return {Availability::not_asked};
  }
  return total_of(run, part.gpus, id);
}

/// Returns the rate of the faster of the two overlapped pipelines, `staged` and `streams`, divided by the
/// rate of the serial one. The ratio cannot apply if even a perfect overlap would gain too little to show.
Result overlap_gain_in(const RunMetrics& run, GpuPosition position) {
  const results::GpuMetrics& gpu = run.gpus[position];
  const auto pipeline = [&](Variant variant) {
    return result_of(gpu.readings[metric_id({.test = TestKind::pipeline, .variant = variant})]);
  };
  // The ratio takes its availability, time and host load from the staged pipeline.
  Result gain = pipeline(Variant::staged);
  if (!has_run(gain.availability)) return gain;
  if (gpu.possible_overlap_gain < thresholds.least_possible_overlap_gain) return {Availability::cannot_apply};
  if (std::isnan(gpu.possible_overlap_gain)) return {Availability::not_measured};
  // If a dip slowed the serial pipeline, a GPU without any overlap would seem to gain. So use the serial rate
  // that the times of the single stages predict, if that is higher.
  const double serial = std::fmax(pipeline(Variant::serial).value, gpu.expected_serial_rate);
  const double overlapped = std::fmax(pipeline(Variant::staged).value, pipeline(Variant::streams).value);
  gain.value = overlapped / serial;
  return gain;
}

/// Returns 1 minus the spread of the GPU's samples. For example, samples that spread by 8% give 0.92. If the
/// metric `copy` is a device copy, that is the spread of the tests inside the GPU, and otherwise of those
/// over the host link. The result takes its time and host load from that metric.
Result steadiness_in(const RunMetrics& run, GpuPosition position, MetricId copy) {
  const results::GpuMetrics& gpu = run.gpus[position];
  Result steadiness = result_of(gpu.readings[copy]);
  const bool is_inside = all_metrics()[copy].test == TestKind::device_copy;
  const double spread = is_inside ? gpu.spreads.inside_gpu : gpu.spreads.over_link;
  // There is no spread without the samples of at least two tests. For example, imported logs have none.
  if (std::isnan(spread)) {
    const bool was_asked = steadiness.availability != Availability::not_asked;
    return {was_asked ? Availability::cannot_apply : Availability::not_asked};
  }
  steadiness.availability =
      run.facts.gpus[position].was_disturbed() ? Availability::disturbed : Availability::measured;
  steadiness.value = std::max(0.0, 1 - spread);
  return steadiness;
}

/// Returns the GPU's ratio of near to far rates in one run. `far_copy` is the metric of its far upload. If
/// the run was asked for near and far uploads but has too few rates, the ratio cannot apply.
Result near_over_far_in(const RunMetrics& run, GpuPosition position, MetricId far_copy) {
  const results::Readings& readings = run.gpus[position].readings;
  const double value = near_over_far([&](MetricId id) { return readings[id].value; });
  if (std::isnan(value)) {
    const Availability near = readings[near_upload_metric()].availability;
    const bool was_asked =
        near != Availability::not_asked && readings[far_copy].availability != Availability::not_asked;
    return {was_asked ? Availability::cannot_apply : Availability::not_asked};
  }
  // A low ratio comes from slow near copies, so their time and their host load are the ones that matter.
  Result ratio = result_of(readings[near_upload_metric()]);
  ratio.availability = readings[far_copy].availability;
  ratio.value = value;
  return ratio;
}

}  // namespace

std::vector<Part> parts_of(const RunMetrics& run) {
  std::vector<Part> parts;
  std::set<int> sockets;
  GpuList all;
  for (const GpuRecord& gpu : run.facts.gpus) {
    parts.push_back({Part::gpu, {gpu.gpu}});
    sockets.insert(gpu.socket);
    all.push_back(gpu.gpu);
  }
  for (GpuList& pair : adjacent_pairs(all, run.facts)) parts.push_back({Part::pair, std::move(pair)});
  if (all.size() > 1) {
    for (const int socket : sockets)
      parts.push_back({Part::socket, gpus_of_socket(run.facts, socket), socket});
  }
  if (!run.facts.neighbours.empty()) {
    for (GpuList& gpus : results::uplink_groups(run)) parts.push_back({Part::uplink, std::move(gpus)});
  }
  for (const NumaNode& numa : run.facts.numa_nodes) {
    if (numa.memory_bytes > 0 && !all.empty()) parts.push_back({Part::memory, {}, numa.os_index});
  }
  return parts;
}

const std::vector<MetricId>& metrics_of(Part::Kind kind) {
  static const auto by_kind = [] {
    std::array<std::vector<MetricId>, Part::memory + 1> lists;
    for (MetricId id = 0; id < metric_count; ++id) {
      const MetricKey& key = all_metrics()[id];
      if (key.test == TestKind::soak) {
        // All GPUs soak together, but each is judged by itself. One metric stands for every soak.
        if (id == soak_metric()) lists[Part::gpu].push_back(id);
      } else if (key.test == TestKind::host_memory) {
        lists[Part::memory].push_back(id);
      } else if (key.scope == Scope::node) {
        lists[Part::socket].push_back(id);
        lists[Part::uplink].push_back(id);
      } else {
        lists[key.scope == Scope::pair ? Part::pair : Part::gpu].push_back(id);
      }
      // A rate together also has a node total. A rate beside a NIC or drive also has a total for the uplink.
      if (key.scope == Scope::node) lists[Part::all_gpus].push_back(id);
      if (is_beside_neighbour(key)) lists[Part::uplink].push_back(id);
    }
    return lists;
  }();
  return by_kind.at(kind);
}

bool is_compared_with_peers(Part::Kind kind, MetricId id) {
  const MetricKey& key = all_metrics()[id];
  if (key.test == TestKind::beside) return kind == Part::uplink && is_beside_neighbour(key);
  return kind != Part::uplink && kind != Part::all_gpus;
}

MetricId soak_metric() {
  static const MetricId id = metric_id({TestKind::soak, Scope::node});
  return id;
}

MetricId near_upload_metric() { return metric_id({.test = TestKind::copy, .direction = Direction::h2d}); }

const std::array<Measurand, 4>& gpu_ratios() {
  static const std::array<Measurand, 4> ratios{{
      {Quantity::overlap_gain, metric_id({.test = TestKind::pipeline, .variant = Variant::staged})},
      {Quantity::steadiness, near_upload_metric()},
      {Quantity::steadiness, metric_id({.test = TestKind::device_copy, .variant = Variant::kernel})},
      {Quantity::near_over_far, metric_id({.placement = Placement::far, .direction = Direction::h2d})},
  }};
  return ratios;
}

bool can_measure(const RunMetrics& hardware, const Part& part, MetricId id) {
  const MetricKey& key = all_metrics()[id];
  const TestSpec& spec = spec_of(key.test);
  const bool far = key.placement == Placement::far;
  if (part.kind == Part::memory) return !far || hardware.facts.numa_nodes.size() > 1;
  if (key.variant == Variant::command) return !hardware.facts.node.beside_command.empty();
  if (key.test == TestKind::beside) return has_loadable_neighbour(hardware.facts, part.gpus, key.variant);
  // Copying both ways at once takes two copy engines, unless a kernel makes the copies.
  const bool needs_two_engines = spec.directions == Directions::both_ways && !spec.needs_gpu_cores;
  return std::ranges::all_of(part.gpus, [&](GpuPosition position) {
    const GpuRecord& gpu = hardware.facts.gpus[position];
    const bool lacks_far_memory = far && gpu.far_numa == no_numa;
    const bool lacks_second_engine = needs_two_engines && gpu.copy_engines == 1;
    return !lacks_far_memory && !lacks_second_engine;
  });
}

Result result_in(const RunMetrics& run, const Part& part, const Measurand& measurand) {
  switch (measurand.quantity) {
    case Quantity::overlap_gain:
      return overlap_gain_in(run, part.gpus.front());
    case Quantity::steadiness:
      return steadiness_in(run, part.gpus.front(), measurand.metric);
    case Quantity::near_over_far:
      return near_over_far_in(run, part.gpus.front(), measurand.metric);
    default:
      // This is a rate. A soak that was too short, or lacked --heat, does not count. Other rates have an
      // empty `least_soak`, which every run meets.
      if (!soak_of(run).is_as_hard_as(measurand.least_soak))
        return {.availability = results::Availability::not_asked};
      return rate_in(run, part, measurand.metric);
  }
}

double near_over_far(const std::function<double(MetricId)>& rate) {
  std::vector<double> ratios;
  for (MetricKey key : basic_near_rates) {
    const double near = rate(metric_id(key));
    key.placement = Placement::far;
    const double ratio = near / rate(metric_id(key));  // It is NaN if either rate is missing.
    if (ratio > 0) ratios.push_back(ratio);
  }
  return ratios.size() < 2 ? unknown_quantity : median(std::move(ratios));
}

FurtherAttempts further_attempts(const RunMetrics& run, const Part& part, MetricId id) {
  FurtherAttempts further;
  if (run.other_attempts.empty()) return further;
  if (!part.gpus.empty()) id = stored_metric(run, part.gpus.front(), id);
  // A row stores its second-best and third-best rates, or NaN. Each of the two is added up over the part's
  // rows.
  std::array<double, 2> totals{};
  bool found = false;
  for (const results::OtherAttempts& row : run.other_attempts) {
    const bool in_part = part.kind == Part::memory ? row.numa == NumaId{part.number} : part.has(row.gpu);
    const bool has_right_partner = part.kind != Part::pair || part.has(row.partner);
    if (row.metric != id || !in_part || !has_right_partner) continue;
    found = true;
    further.retests = row.retests;
    totals[0] += row.rates[0];
    totals[1] += row.rates[1];
  }
  for (const double total : totals) {
    if (found && !std::isnan(total)) further.values.push_back(static_cast<float>(total));
  }
  return further;
}

bool was_host_busy(const NodeResult& node, const Result& result) {
  double cores = 0;
  for (const NumaNode& numa : node.numa_nodes) cores += numa.cores;
  const double cores_of_one_socket = cores / std::max(node.node.sockets, 1);
  return result.foreign_cores >=
         std::max(thresholds.least_busy_cores, thresholds.least_busy_share * cores_of_one_socket);
}

bool is_comparable(const RunMetrics& run, const Part& part) {
  if (part.kind != Part::memory) return true;
  const auto numa = std::ranges::find(run.facts.numa_nodes, NumaId{part.number}, &NumaNode::os_index);
  return numa->allowed_cores >= thresholds.least_share_of_cores * numa->cores;
}

bool exceeds_own_link(const RunMetrics& run, const GpuRecord& gpu) {
  return gpu.host_link == HostLink::pcie && gpu.supported.known() &&
         !results::could_carry(gpu.supported, run.gpus[gpu.gpu].fastest);
}

bool is_near_memory_a_guess(const NodeResult& node, const GpuRecord& gpu) {
  return gpu.locality == Locality::unknown && node.node.sockets > 1;
}

}  // namespace linksurvey::check
