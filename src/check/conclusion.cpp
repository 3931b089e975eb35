#include "conclusion.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// The longest that noise has been seen to last.
constexpr double longest_dip_seconds = 10;
/// A rate agrees with a failing one from this share of the failing gap, and two deviations. Under half of
/// that, it contradicts it.
constexpr double agreeing_share = 0.75;
constexpr double agreeing_deviations = 2;

template <class Part>
void attach_those_of(const RuleContext& context, const Part& part, std::vector<Finding>& findings) {
  for (MetricId id = 0; id < metric_count; ++id) {
    if (part.owners[id] < 0) continue;
    Shortfall shortfall = against_all(context, part, id);
    Finding& owner = findings[part.owners[id]];
    const auto is_the_same = [&](const Shortfall& known) {
      return known.metric == id && known.gpus == shortfall.gpus && known.numa == shortfall.numa;
    };
    if (!shortfall.is_short() || shortfall.severity < owner.severity) continue;
    if (shortfall.severity > owner.severity) {
      if (owner.shortfalls.empty() || !is_the_same(owner.shortfalls.front()))
        owner.seen += "; " + shortfall.words();
      owner.severity = shortfall.severity;
      owner.shortfalls.clear();
    }
    if (std::ranges::none_of(owner.shortfalls, is_the_same)) owner.shortfalls.push_back(std::move(shortfall));
  }
}

/// Sets of metrics that all cross some part that this one crosses.
std::vector<MetricSet> families_of(MetricId id) {
  const MetricSets& sets = metric_sets();
  const MetricKey& own = all_metrics()[id];
  const MetricSet beside = metrics_where([&](const MetricKey& key) {
    return key.scope == own.scope && key.placement >= own.placement &&
           spec_of(key.test).crosses == spec_of(own.test).crosses;
  });
  std::vector<MetricSet> families{
      beside & metrics_where([&](const MetricKey& key) { return key.test == own.test; }),
      beside & sets.held_against_peers};
  if (sets.one_way[id])
    families.push_back(families[1] &
                       metrics_where([&](const MetricKey& key) { return key.direction == own.direction; }));
  if (sets.both_ways[id]) families.push_back(beside & sets.both_ways & (sets.overlapped | ~sets.pipeline));
  return families;
}

struct Votes {
  int agree = 0;
  int contradict = 0;

  /// A floor can only agree, since a rate may be slow and still be over it.
  void add(const RuleContext& context, const Examined& part, MetricId id, bool under_a_floor) {
    double reference = part.level(id).rate;
    if (const ClassCriteria* criteria = context.references.criteria)
      reference = std::fmax(reference, criteria->expected[id].at(part.place).value_or(unknown_quantity));
    const double gap = 1 - part.rates[id] / (reference * part.allowance(id));
    const double least = agreeing_share * context.tolerance.fail;
    const double scatter = std::fmax(part.level(id).rel_stddev, spec_of(all_metrics()[id].test).scatter);
    if (under_a_floor || gap >= std::max(least, agreeing_deviations * scatter)) {
      ++agree;
    } else if (gap < least / 2) {
      ++contradict;
    }
  }
};

bool is_under_a_floor(const RuleContext& context, const ExaminedGpu& gpu, const Shortfall& failing,
                      MetricId id) {
  if (against_criteria(context, gpu, id).fails()) return true;
  const MetricSets& sets = metric_sets();
  if (failing.reference != Reference::physics || sets.far[id] || !sets.solo_link[id] ||
      !sets.held_against_peers[id])
    return false;
  // A pipeline's bytes cross twice.
  return (sets.overlapped[id] || !sets.pipeline[id]) &&
         gpu.rates[id] * (sets.pipeline[id] ? 2 : 1) < failing.expected;
}

bool family_agrees(const RuleContext& context, const Finding& finding, const Shortfall& failing,
                   const MetricSet& family) {
  const bool together = metric_sets().together[failing.metric];
  Votes votes;
  for (MetricId id = 0; id < metric_count; ++id) {
    if (!family[id]) continue;
    for (const ExaminedMemory& memory : context.memories()) {
      if (memory.numa->os_index == failing.numa)
        votes.add(context, memory, id, against_criteria(context, memory, id).fails());
    }
    // GPUs that ran at once met the same moment, and have one vote.
    Votes of_round;
    for (const GpuPosition position : together || failing.numa != no_numa ? failing.gpus : finding.gpus) {
      const ExaminedGpu& gpu = context.gpus()[position];
      (together ? of_round : votes).add(context, gpu, id, is_under_a_floor(context, gpu, failing, id));
    }
    votes.agree += of_round.agree > of_round.contradict ? 1 : 0;
    votes.contradict += of_round.agree < of_round.contradict ? 1 : 0;
  }
  return votes.agree >= 2 && votes.contradict == 0;
}

bool was_slow_at_other_times(const RuleContext& context, const Shortfall& failing) {
  const results::RunMetrics& run = context.run;
  for (const ExaminedMemory& memory : context.memories()) {
    if (memory.numa->os_index == failing.numa)
      return run.memories[&memory - context.memories().data()][failing.metric].repeated;
  }
  double median = 0;
  for (const GpuPosition gpu : failing.gpus) {
    const results::Reading& reading = run.gpus[gpu].readings[failing.metric];
    if (reading.repeated) return true;
    median += reading.own[0] + reading.own[1];
  }
  const double slow_share = median < failing.clears_at ? 0.5 : results::soak_quantile;
  return all_metrics()[failing.metric].test == TestKind::soak &&
         slow_share * run.facts.node.soak_seconds >= longest_dip_seconds;
}

/// A rate that equals its twin of another moment is what the node gives, however much the criteria ask. Twins
/// are the other direction, and the same rate of another GPU alone or of another NUMA node.
bool equals_its_twin(const RuleContext& context, const Shortfall& failing) {
  if (failing.reference == Reference::peers) return false;
  MetricKey key = all_metrics()[failing.metric];
  const auto is_equal = [&](const Examined& part, MetricId id) {
    return std::abs(part.rates[id] / failing.measured - 1) < context.tolerance.warn / 2;
  };
  if (failing.numa != no_numa) {
    return std::ranges::any_of(context.memories(), [&](const ExaminedMemory& other) {
      return other.numa->os_index != failing.numa && is_equal(other, failing.metric);
    });
  }
  const ExaminedGpu& gpu = context.gpus()[failing.gpus.front()];
  const auto is_twin = [&](const ExaminedGpu& other) {
    return &other != &gpu && is_equal(other, failing.metric);
  };
  // Those that ran beside it met the same moment.
  const std::ptrdiff_t twins = std::ranges::count_if(context.gpus(), is_twin) -
                               std::max(0, gpu.metrics->readings[failing.metric].concurrent_gpus - 1);
  if (key.scope == Scope::solo && 2 * twins >= std::max<std::ptrdiff_t>(2, std::ssize(context.gpus())))
    return true;
  key.direction = key.direction == Direction::h2d ? Direction::d2h : Direction::h2d;
  return metric_sets().one_way[failing.metric] && is_equal(gpu, metric_id(key));
}

bool is_class_wide(const RuleContext& context, const Finding& finding) {
  if (finding.code == FindingCode::link_degraded) {
    const ExaminedGpu& gpu = context.gpus()[finding.gpus.front()];
    return gpu.place >= 0 && context.references.norms->gpus[gpu.place].link == gpu.path.trained &&
           results::carries_less(gpu.path.trained, finding.hop.value().expected);
  }
  if (finding.shortfalls.empty()) return false;
  const Shortfall& shortfall = finding.shortfalls.front();
  const double rel_stddev = spec_of(all_metrics()[shortfall.metric].test).scatter;
  const double typical = typical_rate(context, shortfall);
  return shortfall.measured >
             typical * (1 - std::max(context.tolerance.warn, deviations_of_health * rel_stddev)) &&
         typical < shortfall.clears_at * (1 + context.tolerance.warn / 2);
}

void join(Finding& whole, const Finding& part) {
  for (std::size_t index = 0; index < part.gpus.size(); ++index) {
    const auto place = std::ranges::lower_bound(whole.gpus, part.gpus[index]);
    if (place != whole.gpus.end() && *place == part.gpus[index]) continue;
    whole.pci.insert(whole.pci.begin() + (place - whole.gpus.begin()), part.pci[index]);
    whole.gpus.insert(place, part.gpus[index]);
  }
  whole.shortfalls.insert(whole.shortfalls.end(), part.shortfalls.begin(), part.shortfalls.end());
  whole.confirmed = whole.confirmed || part.confirmed;
}

}  // namespace

void attach_shortfalls(const RuleContext& context, std::vector<Finding>& findings) {
  for (const ExaminedGpu& gpu : context.gpus()) attach_those_of(context, gpu, findings);
  for (const ExaminedMemory& memory : context.memories()) attach_those_of(context, memory, findings);
}

bool is_confirmed(const RuleContext& context, const Finding& finding) {
  return std::ranges::any_of(finding.shortfalls, [&](const Shortfall& failing) {
    const auto agrees = [&](const MetricSet& family) {
      return family_agrees(context, finding, failing, family);
    };
    return was_slow_at_other_times(context, failing) || equals_its_twin(context, failing) ||
           typical_rate(context, failing) < failing.clears_at ||
           std::ranges::any_of(families_of(failing.metric), agrees);
  });
}

void blame_class(const RuleContext& context, std::vector<Finding>& findings) {
  const PeerLevels& peers = *context.references.peers;
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    if (is_class_wide(context, finding)) {
      finding.class_wide = true;
      finding.suspected = "most of its class is the same, so a setting, a version or a batch of parts";
      if (!peers.changes.empty())
        finding.suspected += fmt::format("; since job {}, {}", peers.last_job, peers.changes);
      finding.next_step =
          finding.reference == Reference::peers
              ? "compare BIOS settings, firmware and parts with one of the class's faster nodes"
              : "check the BIOS settings, IOMMU mode and driver of one node; if this is the design, say so "
                "in the criteria";
      if (!finding.shortfalls.empty()) finding.hop.reset();
    }
    const auto twin = std::ranges::find_if(kept, [&](const Finding& other) {
      return other.class_wide && other.code == finding.code && other.severity == finding.severity &&
             other.waiver == finding.waiver;
    });
    if (finding.class_wide && !finding.hop && twin != kept.end()) {
      join(*twin, finding);
    } else {
      kept.push_back(std::move(finding));
    }
  }
  const auto names_the_fall = [](const Finding& finding) {
    return finding.class_wide && !finding.shortfalls.empty();
  };
  if (std::ranges::any_of(kept, names_the_fall))
    std::erase_if(kept, [](const Finding& finding) { return finding.code == FindingCode::class_slow; });
  findings = std::move(kept);
}

}  // namespace linksurvey::check
