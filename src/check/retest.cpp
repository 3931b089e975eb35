#include "retest.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "finding_specs.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

/// Errors that fail are fifty times those that warn, so far fewer bytes would still show them.
constexpr double least_share_of_bytes = 0.25;

/// Addresses can change with the firmware, and positions with a missing card.
const ExaminedGpu* same_gpu(const RuleContext& run, const Item& item, GpuPosition position) {
  const std::vector<GpuRecord>& then = item.run->facts.gpus;
  const std::vector<ExaminedGpu>& now = run.gpus();
  if (position < std::ssize(now) && now[position].record->pci == then[position].pci) return &now[position];
  const auto found =
      std::ranges::find(now, then[position].pci, [](const ExaminedGpu& gpu) { return gpu.record->pci; });
  if (found != now.end()) return &*found;
  return now.size() >= then.size() ? &now[position] : nullptr;
}

bool is_as_hard(const results::RunMetrics& now, const results::RunMetrics& then, const MetricKey& key) {
  const NodeRecord& settings = now.facts.node;
  const NodeRecord& earlier = then.facts.node;
  // A smaller buffer may fit the processor's cache.
  const bool loads_memory = key.scope != Scope::solo || spec_of(key.test).crosses == Crosses::host_memory;
  return (!loads_memory ||
          (settings.buffer_bytes >= earlier.buffer_bytes && settings.share_gpu == earlier.share_gpu)) &&
         (key.scope != Scope::node || now.fewest_together >= then.fewest_together) &&
         (key.test != TestKind::soak || soaks_as_hard(settings, earlier));
}

/// Counters and links may go bad only when they are warm.
bool may_need_soak(const Item& item) {
  const Finding& finding = item.finding;
  const Retest retest = spec_of(finding.code).retest;
  return retest == Retest::link_counters ||
         (retest == Retest::link_state &&
          !(finding.measured < link_bytes_per_second(finding.hop.value().trained)));
}

bool has_run(const RuleContext& run, const ExaminedGpu& gpu, const MetricKey& key) {
  const auto was_measured = [&](const results::Readings& readings) {
    for (MetricId id = 0; id < metric_count; ++id) {
      const MetricKey& other = all_metrics()[id];
      // A pipeline's bound is no metric, and any of its variants runs it.
      const bool same = find_metric(key) ? other == key : other.test == key.test;
      if (same && readings[id].availability == results::Availability::measured) return true;
    }
    return false;
  };
  return was_measured(gpu.metrics->readings) || std::ranges::any_of(run.run.memories, was_measured);
}

/// Far also stops winning where a dip slows it, and then the near rates are what they were.
bool near_has_caught_up(const results::Readings& now, const results::Readings& then) {
  constexpr double least_gain = std::midpoint(1.0, far_beats_near);
  std::vector<double> gains;
  for (const MetricId id : metric_sets().locality) {
    if (const double gain = now[id].judged / then[id].judged; gain > 0) gains.push_back(gain);
  }
  return median(std::move(gains)) > least_gain;
}

bool gpu_could_show(const RuleContext& run, const Item& item, GpuPosition position) {
  const Finding& finding = item.finding;
  const ExaminedGpu* gpu = same_gpu(run, item, position);
  if (gpu == nullptr || gpu->record->state != GpuState::ready) return false;
  if (finding.figure ? !has_run(run, *gpu, *finding.figure) : gpu->metrics->bytes_moved == 0) return false;
  switch (spec_of(finding.code).retest) {
    case Retest::link_state:
      return gpu->path.trained.known() && std::ranges::none_of(gpu->path.hops, [&](const Hop* hop) {
               return hop->lower_pci == finding.hop->lower_pci &&
                      results::carries_less(hop->loaded, finding.hop->expected) && !gpu->has(finding.code) &&
                      finding.reference != Reference::criteria;
             });
    case Retest::link_counters:
      return gpu->metrics->bytes_moved >= least_share_of_bytes * item.run->gpus[position].bytes_moved &&
             (gpu->record->replays_after >= 0 || item.run->facts.gpus[position].replays_after < 0);
    case Retest::near_and_far: {
      const MetricId near = metric_sets().solo_near_copies[0];
      const results::Readings& readings = gpu->metrics->readings;
      // A repair between jobs may change every rate.
      return readings[far_counterpart(near)].judged < far_beats_near * readings[near].judged &&
             (run.run.job != item.run->job ||
              near_has_caught_up(readings, item.run->gpus[position].readings));
    }
    default:
      return true;
  }
}

}  // namespace

bool soaks_as_hard(const NodeRecord& run, const NodeRecord& other) {
  return run.soak_seconds >= other.soak_seconds && (run.heat || !other.heat);
}

bool is_other_machine(const results::RunMetrics& first, const results::RunMetrics& second) {
  const auto has_uuid = [](const GpuRecord& gpu) { return !gpu.uuid.empty(); };
  const auto is_in_second = [&](const GpuRecord& gpu) {
    return has_uuid(gpu) && std::ranges::count(second.facts.gpus, gpu.uuid, &GpuRecord::uuid) > 0;
  };
  if (std::ranges::none_of(first.facts.gpus, has_uuid) || std::ranges::none_of(second.facts.gpus, has_uuid) ||
      std::ranges::any_of(first.facts.gpus, is_in_second))
    return false;
  const std::string& serial = first.facts.node.serial;
  const std::string& other = second.facts.node.serial;
  return first.job == second.job || (!serial.empty() && !other.empty() && serial != other);
}

double rate_in(const RuleContext& run, const Item& item, const Shortfall& shortfall) {
  if (!is_as_hard(run.run, *item.run, all_metrics()[shortfall.metric])) return unknown_quantity;
  double total = shortfall.gpus.empty() ? unknown_quantity : 0;
  for (const ExaminedMemory& memory : run.memories()) {
    if (memory.numa->os_index == shortfall.numa) total = memory.rates[shortfall.metric];
  }
  for (const GpuPosition position : shortfall.gpus) {
    const ExaminedGpu* gpu = same_gpu(run, item, position);
    total += gpu == nullptr ? unknown_quantity : gpu->rates[shortfall.metric];
  }
  return total;
}

bool could_show(const RuleContext& run, const Item& item) {
  const Finding& finding = item.finding;
  const NodeRecord& settings = run.run.facts.node;
  if (settings.ending != Ending::finished ||
      (finding.figure && !is_as_hard(run.run, *item.run, *finding.figure)) ||
      (may_need_soak(item) && !soaks_as_hard(settings, item.run->facts.node)))
    return false;
  if (spec_of(finding.code).retest == Retest::gpu_count && finding.gpus.empty())
    return card_addresses(run.run).size() > card_addresses(*item.run).size();
  return std::ranges::all_of(finding.gpus, [&](GpuPosition gpu) { return gpu_could_show(run, item, gpu); });
}

bool asks_for_all_of(const NodeRecord& run, const NodeRecord& other) {
  return run.profile >= other.profile && soaks_as_hard(run, other) &&
         std::ranges::all_of(std::array{&NodeRecord::tests, &NodeRecord::placements}, [&](auto list) {
           const std::vector<std::string> asked = split(run.*list, ",");
           return std::ranges::all_of(split(other.*list, ","), [&](const std::string& name) {
             return std::ranges::count(asked, name) > 0;
           });
         });
}

std::string retest_options(const std::vector<Item>& items) {
  std::set<std::string> tests;
  std::set<std::string, std::greater<>> placements;
  NodeRecord hardest{.profile = Profile::quick};
  const auto add = [&](const MetricKey& key) {
    tests.emplace(name_of(key.test));
    placements.emplace(name_of(key.placement));
  };
  for (const Item& item : items) {
    const Finding& finding = item.finding;
    const NodeRecord& then = item.run->facts.node;
    if (finding.severity < Severity::incomplete) continue;
    for (const Shortfall& shortfall : finding.shortfalls) add(all_metrics()[shortfall.metric]);
    if (finding.figure) add(*finding.figure);
    if (spec_of(finding.code).retest == Retest::near_and_far) add({.placement = Placement::far});
    if (!finding.figure || finding.severity == Severity::incomplete || may_need_soak(item)) {
      std::ranges::copy(split(then.tests, ","), std::inserter(tests, tests.end()));
      std::ranges::copy(split(then.placements, ","), std::inserter(placements, placements.end()));
    }
    hardest.profile = std::max(hardest.profile, then.profile);
    hardest.soak_seconds = std::max(hardest.soak_seconds, then.soak_seconds);
    hardest.heat = hardest.heat || then.heat;
    hardest.share_gpu = hardest.share_gpu || then.share_gpu;
  }
  if (tests.empty()) return "";
  return fmt::format("--profile {} --tests {} --placement {}{}{}", name_of(hardest.profile),
                     fmt::join(tests, ","), fmt::join(placements, ","),
                     tests.contains("soak")
                         ? fmt::format(" --soak {}{}", hardest.soak_seconds, hardest.heat ? " --heat" : "")
                         : "",
                     hardest.share_gpu ? " --share-gpu" : "");
}

}  // namespace linksurvey::check
