#include "limits.hpp"

#include <algorithm>

#include "classes.hpp"
#include "linksurvey/results/link_path.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// A rate may have limits from several sources. This keeps the highest, which is the strictest.
class HighestLimits {
 public:
  explicit HighestLimits(const ClassCriteria* criteria)
      : only_criteria_fail_(criteria != nullptr && criteria->peers_only_warn) {}

  /// Offers a limit under which a rate fails. If the criteria set `peers_only_warn`, a limit from any other
  /// source only warns.
  void fail_under(const Limit& limit) {
    const bool only_warns = only_criteria_fail_ && limit.source != Source::criteria;
    raise(only_warns ? limits.warn : limits.fail, limit);
  }
  void warn_under(const Limit& limit) { raise(limits.warn, limit); }
  /// Offers a rate that a healthy part should give. The highest one is kept.
  void offer_normal_rate(double rate) { limits.normal = std::fmax(limits.normal, rate); }

  Limits limits;

 private:
  /// Replaces `known` if the offered limit is higher. An offer of NaN or 0 is ignored.
  static void raise(Limit& known, const Limit& offered) {
    const bool is_higher = std::isnan(known.value) || offered.value > known.value;
    if (offered.value > 0 && is_higher) known = offered;
  }

  bool only_criteria_fail_;
};

/// Returns the limit that lies `gap` under a reference. For example, a gap of 0.1 under 50 GB/s gives 45.
Limit gap_under(double reference, double gap, Source source) {
  return {.value = reference * (1 - gap), .reference = reference, .source = source};
}

/// Returns the limit at a share of a reference. For example, a share of 0.75 of 100 GB/s gives 75.
Limit share_of(double reference, double share, Source source) {
  return {.value = share * reference, .reference = reference, .source = source};
}

/// Returns the built-in floor at a share of the hardware's theoretical peak.
Limit share_of_peak(double peak, double share) {
  return {.value = share * peak, .reference = peak, .source = Source::floor, .is_share_of_peak = true};
}

bool is_alone_and_near(const MetricKey& key) {
  return key.scope == Scope::solo && key.placement == Placement::near;
}

/// Adds the limits that follow from the level of the peers, and records their level and median. Latency,
/// `beside` and tests that depend on the host get only a limit that warns. With under two nodes it does
/// nothing.
void add_class_limits(const Level& level, const MetricKey& key, const Tolerance& gaps,
                      HighestLimits& highest) {
  if (level.nodes < 2) return;
  highest.offer_normal_rate(level.level);
  highest.limits.class_median = level.median;
  const TestSpec& spec = spec_of(key.test);
  if (spec.yields == Yields::time) {
    // A latency warns if it is 40% longer than the peers'. It is stored as a rate, so that divides it by 1.4.
    const double slowest_rate = level.level / (1 + thresholds.host_dependent_gap);
    highest.warn_under({.value = slowest_rate, .reference = level.level, .source = Source::peers});
  } else if (key.test == TestKind::beside) {
    // This test only warns, because its scatter on real hardware has not been measured.
    highest.warn_under(gap_under(level.level, gaps.fail, Source::peers));
  } else if (spec.repeatability == Repeatability::host_dependent) {
    highest.warn_under(gap_under(level.level, thresholds.host_dependent_gap, Source::peers));
  } else {
    highest.fail_under(gap_under(level.level, gaps.fail, Source::peers));
    highest.warn_under(gap_under(level.level, gaps.warn, Source::peers));
  }
}

/// Adds the limits that the criteria give for this rate, and returns whether they give any. An expected rate
/// gets the tolerance of the criteria. Any other line is itself the limit.
bool add_criteria_limits(const Context& context, const Part& part, MetricId id, HighestLimits& highest) {
  if (context.criteria == nullptr) return false;
  bool named = false;
  for (const RateLine& line : context.criteria->rates) {
    if (line.metric != id) continue;
    const double rate = line.rate_for(part, context.history.hardware().facts);
    if (std::isnan(rate)) continue;
    named = true;
    if (line.kind != RateLine::expected) {
      highest.fail_under({.value = rate, .reference = rate, .source = Source::criteria});
      continue;
    }
    highest.offer_normal_rate(rate);
    highest.fail_under(gap_under(rate, context.criteria->tolerance.fail, Source::criteria));
    highest.warn_under(gap_under(rate, context.criteria->tolerance.warn, Source::criteria));
  }
  return named;
}

/// The built-in floor of a GPU's host link, such as 65% of 63.0 GB/s for Gen5 x16. There is none if the link
/// is not known, or is NVLink.
Limit host_link_floor(const Context& context, const RunMetrics& run, GpuPosition position) {
  const GpuRecord& gpu = run.facts.gpus[position];
  if (gpu.host_link == HostLink::c2c) {
    const double reported = gpu.health.c2c_bytes_per_second;
    const double rate = reported > 0 ? reported : thresholds.slowest_c2c_gb_per_s * gigabyte;
    return share_of_peak(rate, thresholds.c2c_floor);
  }
  const double rate = link_bytes_per_second(floor_link(run, position, context.criteria));
  return rate > 0 ? share_of_peak(rate, thresholds.pcie_floor) : Limit{};
}

/// The built-in floor of a copy inside the GPU. For example, a memory peak of 4,000 GB/s allows copies of
/// 2,000, and the floor is 1,000.
Limit gpu_memory_floor(const GpuRecord& gpu) {
  // The peak counts reads and writes together. A copy does both for each byte, so it gets half of the peak at
  // most.
  const double peak = gpu.memory_peak_bytes_per_second / 2;
  return share_of_peak(peak, thresholds.gpu_memory_floor);
}

/// Returns the upper quartile of one rate over the node's GPUs that have this GPU's model and link, itself
/// included. Each GPU counts with its latest result. It is NaN if fewer than two of them have the rate. This
/// GPU's own model and link are read from `run`.
double sibling_level(const History& history, const RunMetrics& run, GpuPosition gpu, MetricId id) {
  std::vector<double> rates;
  Part other{Part::gpu, {gpu}};
  for (const GpuRecord& record : history.hardware().facts.gpus) {
    other.gpus.front() = record.gpu;
    // Under --share-gpu, other ranks on the same card are not siblings.
    const bool is_other_rank_on_card = record.gpu != gpu && record.pci == run.facts.gpus[gpu].pci;
    if (run.facts.node.share_gpu && is_other_rank_on_card) continue;
    const Latest latest = history.latest(other, {.metric = id});
    if (latest.run == nullptr) continue;
    const bool has_same_model = record.model == run.facts.gpus[gpu].model;
    const bool has_same_link = latest.run->gpus[record.gpu].bottleneck == run.gpus[gpu].bottleneck;
    if (has_same_model && has_same_link) rates.push_back(latest.result.value);
  }
  return rates.size() < 2 ? unknown_quantity : upper_quartile(rates);
}

/// Returns the upper quartile of one host-memory rate over the NUMA nodes on which the survey had as many
/// cores as on this one. It is NaN if fewer than two of them have the rate.
double sibling_memory_level(const History& history, const Part& memory, MetricId id) {
  const std::vector<NumaNode>& nodes = history.hardware().facts.numa_nodes;
  const NumaNode& own = *std::ranges::find(nodes, NumaId{memory.number}, &NumaNode::os_index);
  std::vector<double> rates;
  for (const NumaNode& numa : nodes) {
    const Latest latest = history.latest({Part::memory, {}, numa.os_index}, {.metric = id});
    if (latest.run != nullptr && numa.allowed_cores == own.allowed_cores)
      rates.push_back(latest.result.value);
  }
  return rates.size() < 2 ? unknown_quantity : upper_quartile(rates);
}

/// Adds a limit that warns if a rate alone is 35% under its siblings. The part must be a GPU or host memory,
/// on a node without peers. Tests that depend on the host get no such limit. It only warns because the
/// difference may be by design, and only peers could show that it is not.
void add_sibling_warning_without_peers(const History& history, const RunMetrics& run, const Part& part,
                                       MetricId id, HighestLimits& highest) {
  const MetricKey& key = all_metrics()[id];
  if (key.scope != Scope::solo || spec_of(key.test).repeatability == Repeatability::host_dependent) return;
  const double siblings = part.kind == Part::memory ? sibling_memory_level(history, part, id)
                                                    : sibling_level(history, run, part.gpus.front(), id);
  highest.warn_under(gap_under(siblings, thresholds.deepest_dip, Source::siblings));
}

/// Offers a built-in floor as a limit for failure. It is also recorded by itself, because waivers need it
/// even if another limit is higher.
void add_floor(const Limit& floor, HighestLimits& highest) {
  highest.limits.floor = floor.value;
  highest.fail_under(floor);
}

/// Adds three limits for a GPU's copy alone with near memory:
/// - It fails under the built-in floor of its link.
/// - It warns under 85% of the usual rate of that link.
/// - It fails if it is the gap under its siblings, or only warns if the whole class has that pattern.
/// It also sets the normal rate, where the peers do not show what a healthy GPU gives.
void add_copy_limits(const Context& context, const RunMetrics& run, GpuPosition gpu, MetricId id,
                     const Level& level, const Tolerance& gaps, HighestLimits& highest) {
  add_floor(host_link_floor(context, run, gpu), highest);
  const double usual = usual_bytes_per_second(floor_link(run, gpu, context.criteria));
  highest.warn_under(share_of(usual, thresholds.warning_share_of_usual, Source::floor));

  const double siblings = sibling_level(context.history, run, gpu, id);
  const Limit under_siblings = gap_under(siblings, gaps.fail, Source::siblings);
  // The class has the pattern if its level for this position is itself clearly under this node's siblings.
  // The chassis is then probably built that way.
  const bool whole_class_has_pattern = level.nodes > 1 && level.level < siblings * (1 - gaps.warn);
  if (whole_class_has_pattern) {
    highest.warn_under(under_siblings);
  } else {
    highest.fail_under(under_siblings);
  }

  // Without useful peers, the siblings give the normal rate.
  if (level.nodes < 2 || whole_class_has_pattern) highest.offer_normal_rate(siblings);
  // If there is still no normal rate, or it is so low that it would warn, the usual rate of the link is
  // taken.
  const bool is_normal_too_low = highest.limits.normal < thresholds.warning_share_of_usual * usual;
  if (is_normal_too_low || std::isnan(highest.limits.normal))
    highest.offer_normal_rate(usual > 0 ? usual : unknown_quantity);
}

/// Returns the rate that the soak of `run` is compared with: the GPU's duplex rate together, from that run's
/// job or an earlier one. If that was never measured, it is the soak's own median rate. That still shows a
/// slowdown, because a soak is judged by its slowest 30 s.
double rate_before_soak(const History& history, const Part& gpu, const RunMetrics& run) {
  const Latest duplex = history.latest(gpu, {.metric = metric_id({TestKind::duplex, Scope::node})}, &run);
  if (duplex.run != nullptr) return duplex.result.value;
  // A node with one GPU stores its soak as a rate alone.
  const Scope scope = run.gpus.size() > 1 ? Scope::node : Scope::solo;
  const results::Reading& soak = run.gpus[gpu.gpus.front()].readings[metric_id({TestKind::soak, scope})];
  return soak.own_rate(Direction::h2d) + soak.own_rate(Direction::d2h);
}

/// Adds the limits of one GPU that need no other node. A soak must keep 75% of the rate before it. The other
/// limits apply only to rates alone with near memory: `copy` has those of `add_copy_limits`, `duplex` the
/// floor of the link, and `device-copy kernel` the floor of the GPU's memory.
void add_gpu_limits(const Context& context, const RunMetrics& run, const Part& part, MetricId id,
                    const Level& level, const Tolerance& gaps, HighestLimits& highest) {
  const MetricKey& key = all_metrics()[id];
  const GpuPosition gpu = part.gpus.front();
  if (key.test == TestKind::soak) {
    const double before = rate_before_soak(context.history, part, run);
    highest.fail_under(share_of(before, thresholds.soak_floor, Source::past));
  }
  if (!is_alone_and_near(key)) return;
  if (key.test == TestKind::copy) add_copy_limits(context, run, gpu, id, level, gaps, highest);
  if (key.test == TestKind::duplex) add_floor(host_link_floor(context, run, gpu), highest);
  // A kernel copy gets no limit here. But if it is under the limit of a plain copy, it helps to confirm that
  // the plain copy is low.
  if (key.test == TestKind::kernel_copy) {
    const double siblings = sibling_level(context.history, run, gpu, id);
    highest.limits.agrees_under =
        std::fmax(host_link_floor(context, run, gpu).value, siblings * (1 - gaps.fail));
  }
  if (key.test != TestKind::device_copy) return;
  // Only the kernel variant fails under this floor, because some GPU models are slow with cudaMemcpy. The
  // other variants only help to confirm it.
  const Limit floor = gpu_memory_floor(run.facts.gpus[gpu]);
  highest.limits.agrees_under = floor.value;
  if (key.variant == Variant::kernel) add_floor(floor, highest);
}

/// Returns the share of the class's level that a part can reach, given the link that the criteria declare for
/// it. For example, it is 0.5 if they declare x8 in a class with x16. It is 1 if they declare no slower link.
/// For a part with several GPUs, the lowest share counts. The context must have criteria.
double share_for_declared_link(const Context& context, const Part& part, const RunMetrics& run) {
  double share = 1;
  for (const GpuPosition gpu : part.gpus) {
    const UsualGpu* usual = context.peers.usual_gpu(context.history.hardware(), gpu);
    const std::optional<PcieLink> declared = context.criteria->link.at(gpu);
    if (usual == nullptr || !usual->link.known() || !declared) continue;
    // A link that runs faster than declared is held to what it runs at.
    const double own =
        std::fmax(link_bytes_per_second(*declared), link_bytes_per_second(run.gpus[gpu].bottleneck));
    share = std::min(share, own / link_bytes_per_second(usual->link));
  }
  return share;
}

/// Returns the level that the class had when `run` was made, so that `level_for` can use it if the class has
/// become slower since. The level is empty, with 0 nodes, in three cases:
/// - The class had no level for this part then.
/// - The peers of that time are still the newest in the input files.
/// - They are `context.peers`, the peers of the job that is being judged, whose level the caller has already.
Level level_at_time_of(const RunMetrics& run, const Context& context, const Part& part, MetricId id) {
  const RunMetrics& hardware = context.history.hardware();
  const Peers* peers = context.classes.peers_at(hardware, run);
  if (peers == nullptr || peers == &context.peers) return {};
  const Levels* levels = peers->levels_of(hardware, part);
  return levels == nullptr ? Level{} : (*levels)[id];
}

/// Returns the level that the value from `run` is compared with. That is the level in `levels`, or the
/// class's level when the run was made if that was higher. It is lowered in proportion if the criteria
/// declare a slower link for the part. The level is empty, with 0 nodes, if the value cannot be compared with
/// peers.
Level level_for(const Context& context, const Part& part, const Levels* levels, MetricId id,
                const RunMetrics& run) {
  if (!is_comparable(run, part)) return {};
  Level level = levels == nullptr ? Level{} : (*levels)[id];
  // Use the earlier level if it was higher. A low value must not pass because its peers got slower later.
  const Level earlier = level_at_time_of(run, context, part, id);
  if (earlier.nodes > 1 && (std::isnan(level.level) || earlier.level > level.level)) level = earlier;

  if (context.criteria != nullptr && spec_of(all_metrics()[id].test).crosses == Crosses::host_link) {
    const auto share = static_cast<float>(share_for_declared_link(context, part, run));
    level.level *= share;
    level.best *= share;
  }
  return level;
}

/// Adds the fixed limits of a ratio. Neither peers nor criteria give any.
void add_ratio_limits(Quantity ratio, HighestLimits& highest) {
  const auto built_in = [](double value) { return Limit{.value = value, .source = Source::floor}; };
  if (ratio == Quantity::overlap_gain) highest.fail_under(built_in(thresholds.least_overlap_gain));
  if (ratio == Quantity::near_over_far) highest.fail_under(built_in(thresholds.least_near_over_far));
  if (ratio == Quantity::steadiness) {
    highest.fail_under(built_in(thresholds.least_steadiness));
    highest.warn_under(built_in(thresholds.warning_steadiness));
  }
}

}  // namespace

Tolerance gaps_of(TestKind test, double scatter, const Tolerance& least) {
  double widest = thresholds.widest_steady_gap;
  if (spec_of(test).repeatability != Repeatability::steady) {
    widest = thresholds.widest_variable_gap;
    scatter = std::max(scatter, thresholds.least_variable_scatter);
  }
  // The cap keeps a class with many slow nodes from getting a limit so wide that they pass.
  const double gap_for_scatter = std::min(widest, thresholds.gap_in_scatters * scatter);
  return {.warn = std::max(least.warn, gap_for_scatter), .fail = std::max(least.fail, gap_for_scatter)};
}

Limits limits_of(const Context& context, const Part& part, const Levels* levels, const Measurand& measurand) {
  HighestLimits highest(context.criteria);
  if (measurand.quantity != Quantity::rate) {
    add_ratio_limits(measurand.quantity, highest);
    return highest.limits;
  }
  const MetricId id = measurand.metric;
  const MetricKey& key = all_metrics()[id];
  const Latest latest = context.history.latest(part, measurand);
  // Some limits depend on the run that gave the value. Without a value, the present hardware stands in.
  const RunMetrics& run = latest.run == nullptr ? context.history.hardware() : *latest.run;
  const Level level = level_for(context, part, levels, id, run);
  const Tolerance gaps = gaps_of(key.test, level.scatter,
                                 context.criteria == nullptr ? Tolerance{} : context.criteria->tolerance);

  const bool named_by_criteria = add_criteria_limits(context, part, id, highest);
  add_class_limits(level, key, gaps, highest);
  // A rate in the criteria replaces all limits below: the floors, the siblings and the past.
  if (named_by_criteria) return highest.limits;
  if (part.kind == Part::gpu) add_gpu_limits(context, run, part, id, level, gaps, highest);
  const bool has_peers = level.nodes > 1;
  const bool can_have_siblings = part.kind == Part::gpu || part.kind == Part::memory;
  if (!has_peers && can_have_siblings)
    add_sibling_warning_without_peers(context.history, run, part, id, highest);
  // If the whole class has become slower, its peers hide the loss. So warn against its best level too.
  if (spec_of(key.test).repeatability != Repeatability::host_dependent && level.best > level.level)
    highest.warn_under(gap_under(level.best, gaps.fail, Source::past));
  return highest.limits;
}

PcieLink floor_link(const RunMetrics& run, GpuPosition gpu, const ClassCriteria* criteria) {
  PcieLink link = run.gpus[gpu].bottleneck;
  // A guest cannot see the processor's port, and no processor has ports above Gen5.
  const auto highest_in_guest = static_cast<int>(thresholds.highest_host_generation);
  if (link.generation > highest_in_guest && is_in_guest(run.facts, run.facts.gpus[gpu]))
    link.generation = highest_in_guest;
  // A link that the criteria declare may lower the floor, but never raises it.
  const PcieLink declared = criteria == nullptr ? PcieLink{} : criteria->link.at(gpu).value_or(PcieLink{});
  return results::carries_less(declared, link) ? declared : link;
}

}  // namespace linksurvey::check
