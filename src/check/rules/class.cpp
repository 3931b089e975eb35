// Rules that hold what is left against the criteria and the class.

#include <fmt/format.h>

#include "demands.hpp"
#include "finding_specs.hpp"
#include "linksurvey/support/units.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

/// The worst of the rates that no finding answers for, and the worst of those that the criteria find short.
struct Unowned {
  Shortfall worst;
  Shortfall by_criteria;

  template <class Part>
  void add(const RuleContext& context, const Part& part, const MetricSet& metrics) {
    for (MetricId id = 0; id < metric_count; ++id) {
      if (!metrics[id] || part.owners[id] >= 0 || std::isnan(part.rates[id])) continue;
      const Shortfall shortfall = against_all(context, part, id);
      worst.keep_worse(shortfall);
      if (shortfall.reference == Reference::criteria) by_criteria.keep_worse(shortfall);
    }
  }

  /// A warning from the criteria must not hide a failure against the peers.
  Shortfall found_by(FindingCode code) const {
    if (code == FindingCode::outlier) return worst;
    return by_criteria.severity == worst.severity ? by_criteria : Shortfall{};
  }
};

/// Words what is suspected by the kind of rate that is short.
void report_short_rate(RuleContext& context, FindingCode code, GpuList gpus, const Shortfall& shortfall,
                       const std::vector<Cover>& covers) {
  if (!shortfall.is_short()) return;
  Finding finding = finding_of_shortfall(code, std::move(gpus), shortfall);
  const MetricSets& sets = metric_sets();
  const MetricId id = shortfall.metric;
  const bool gpu_is_alone_on_uplink = finding.gpus.size() == 1;
  if (sets.host_memory[id]) {
    finding.suspected = "missing or slow DIMMs, or other work on the node";
  } else if (sets.device[id]) {
    finding.suspected = "the GPU's clocks, held down by power or heat";
  } else if (sets.far[id]) {
    finding.suspected = "the link between the sockets";
  } else if (!gpu_is_alone_on_uplink) {
    finding.suspected = "the uplink or the memory that these GPUs share";
  } else {
    finding.suspected = all_metrics()[id].test == TestKind::soak
                            ? "heat, or a link that retrains under load"
                            : "the card, its slot, or a firmware setting";
    finding.hop = context.gpus()[finding.gpus.front()].own_hop();
  }
  context.report(std::move(finding), covers);
}

/// Takes every rate that is left, so that none is low without a finding.
void find_short_rates(RuleContext& context, FindingCode code) {
  const MetricSets& sets = metric_sets();
  for (const ExaminedMemory& memory : context.memories()) {
    Unowned rates;
    rates.add(context, memory, sets.host_memory);
    if (!rates.worst.is_short()) continue;
    std::vector<Cover> covers = slow_memory_covers();
    if (rates.worst.fails()) covers.push_back({Effect::implies, Reach::its_gpus, sets.host_link & ~sets.far});
    report_short_rate(context, code, context.gpus_of_socket(memory.numa->socket), rates.found_by(code),
                      covers);
  }
  for (const ExaminedGpu& gpu : context.gpus()) {
    for (const MetricSet& metrics : {sets.solo_link, sets.device}) {
      Unowned rates;
      rates.add(context, gpu, metrics);
      if (!rates.worst.is_short()) continue;
      report_short_rate(
          context, code, {gpu.position}, rates.found_by(code),
          {{Effect::implies, Reach::its_gpus, metrics},
           {Effect::implies, Reach::their_uplinks, metrics == sets.device ? MetricSet() : sets.together}});
    }
  }
  for (const int socket : context.sockets()) {
    GpuList slow;
    Shortfall worst;
    for (const GpuPosition position : context.gpus_of_socket(socket)) {
      Unowned rates;
      rates.add(context, context.gpus()[position], sets.together);
      if (!rates.found_by(code).is_short()) continue;
      worst.keep_worse(rates.found_by(code));
      slow.push_back(position);
    }
    report_short_rate(context, code, std::move(slow), worst,
                      {{Effect::implies, Reach::its_gpus, sets.together}});
  }
}

void find_below_criteria(RuleContext& context) {
  if (context.references.criteria != nullptr) find_short_rates(context, FindingCode::below_criteria);
}

void find_outliers(RuleContext& context) { find_short_rates(context, FindingCode::outlier); }

void find_slow_class(RuleContext& context) {
  const PeerLevels& peers = *context.references.peers;
  if (!peers.fall.is_short()) return;
  context.report(
      {.code = FindingCode::class_slow,
       .severity = 1 - peers.fall.ratio() >= context.tolerance.warn ? Severity::warn : Severity::info,
       .seen = fmt::format("its class's median {} in job {}", peers.fall.words(), peers.last_job),
       .suspected =
           peers.changes.empty() ? "a setting, since no version has changed" : "that " + peers.changes,
       .figure = all_metrics()[peers.fall.metric],
       .measured = peers.fall.measured,
       .expected = peers.fall.expected,
       .reference = Reference::peers,
       .class_wide = true});
}

void note_difference(std::string& differences, std::string_view what, const std::string& own,
                     const std::string& usual) {
  if (own.empty() || usual.empty() || own == usual) return;
  differences +=
      fmt::format("{}{} is {}, and its class has {}", differences.empty() ? "" : "; ", what, own, usual);
}

void report_difference(RuleContext& context, GpuList gpus, const std::string& differences) {
  if (differences.empty()) return;
  context.report({.code = FindingCode::config_differs,
                  .severity = Severity::warn,
                  .gpus = std::move(gpus),
                  .seen = differences,
                  .reference = Reference::peers});
}

void find_unmet_demands(RuleContext& context, const ClassCriteria& criteria) {
  for (const Demand& demand : criteria.demands) {
    for (Observed& seen : observe(context.run, demand)) {
      if (seen.accepted) continue;
      const std::string words =
          fmt::format("{} is {}, and the criteria demand {}", name_of(demand.property),
                      seen.value.empty() ? "not known" : seen.value, accepted_words(demand));
      if (seen.value.empty()) {
        context.report({FindingCode::not_tested, Severity::incomplete, std::move(seen.gpus), words, "",
                        "run this node again, with the standard profile and NVML"});
      } else {
        context.report({.code = FindingCode::config_differs,
                        .gpus = std::move(seen.gpus),
                        .seen = words,
                        .next_step = "bring it in line with the criteria",
                        .reference = Reference::criteria});
      }
    }
  }
}

void find_differing_config(RuleContext& context) {
  const ClassNorms& norms = *context.references.norms;
  const NodeRecord& node = context.run.facts.node;
  std::string differences;
  const ClassCriteria* criteria = context.references.criteria;
  if (criteria != nullptr) find_unmet_demands(context, *criteria);
  const auto is_left_to_peers = [&](Property property) {
    return criteria == nullptr || !criteria->speaks_of(property);
  };
  if (is_left_to_peers(Property::driver))
    note_difference(differences, "the driver", node.driver_version, norms.driver);
  if (is_left_to_peers(Property::bios)) note_difference(differences, "the BIOS", node.bios, norms.bios);
  note_difference(differences, "the IOMMU mode", node.iommu, norms.iommu);
  note_difference(differences, "the layout", numa_layout_text(context.run), norms.numa_layout);
  // One DIMM of 48 is 2%, and kernels differ by far less.
  const auto usual_memory = static_cast<double>(norms.memory_bytes);
  if (node.memory_bytes > 0 && usual_memory > 0 &&
      std::abs(static_cast<double>(node.memory_bytes) / usual_memory - 1) > 0.015)
    note_difference(differences, "host memory", size_text(node.memory_bytes), size_text(norms.memory_bytes));
  report_difference(context, {}, differences);

  for (const ExaminedGpu& gpu : context.gpus()) {
    std::string of_card;
    if (gpu.record->state == GpuState::ready && is_left_to_peers(Property::gpu_model))
      note_difference(of_card, "the model", gpu.record->model, context.run.hardware.gpu_model);
    if (gpu.place >= 0 && is_left_to_peers(Property::vbios))
      note_difference(of_card, "the VBIOS", gpu.record->vbios, norms.gpus[gpu.place].vbios);
    report_difference(context, {gpu.position}, of_card);
  }
}

}  // namespace

std::vector<FindingSpec> class_findings() {
  constexpr std::string_view run_again =
      "run this node again; if it stays slow, compare its settings and parts with a good node";
  return {
      {.code = FindingCode::below_criteria,
       .title = "Under the criteria",
       .rule = find_below_criteria,
       .may_be_noise = true,
       .diagnosed = true,
       .next_step = run_again},
      {.code = FindingCode::outlier,
       .title = "Slower than its peers",
       .rule = find_outliers,
       .may_be_noise = true,
       .diagnosed = true,
       .next_step = run_again},
      {.code = FindingCode::config_differs,
       .title = "Configuration differs",
       .rule = find_differing_config,
       .evidence = Evidence::none,
       .suspected = "an update, a setting or a part that this node missed",
       .next_step = "bring it in line with its class, or waive this with the reason"},
      {.code = FindingCode::class_slow,
       .title = "The whole class has slowed",
       .rule = find_slow_class,
       .evidence = Evidence::none,
       .next_step = "undo the change on one node, and survey it again"},
      {.code = FindingCode::unconfirmed,
       .title = "One low figure, not yet confirmed",
       .next_step = "run this node again, at least ten seconds later"},
      {.code = FindingCode::dip,
       .title = "A dip that did not repeat",
       .evidence = Evidence::none,
       .next_step = "nothing, unless it comes back"},
  };
}

}  // namespace linksurvey::check
