// Rules that hold what is left against the criteria and the class.

#include <fmt/format.h>

#include <algorithm>

#include "finding_specs.hpp"
#include "linksurvey/support/units.hpp"
#include "shortfall.hpp"

namespace linksurvey::check {
namespace {

Shortfall against_criteria(const RuleContext& context, const Examined& part, MetricId id) {
  const ClassCriteria& criteria = *context.references.criteria;
  const double rate = part.open_rate(id);
  const double floor = criteria.floors[id].at(part.place).value_or(unknown_quantity);
  const double expected = criteria.expected[id].at(part.place).value_or(unknown_quantity);
  if (rate < floor) return {Severity::fail, id, rate, floor, Reference::criteria, "floor of the criteria"};
  const double gap = 1 - rate / expected;
  const Severity severity = gap >= criteria.tolerance.fail   ? Severity::fail
                            : gap >= criteria.tolerance.warn ? Severity::warn
                                                             : Severity::info;
  return {severity, id, rate, expected, Reference::criteria, "that the criteria expect"};
}

Shortfall worst_against_criteria(const RuleContext& context, const Examined& part, const MetricSet& figures) {
  Shortfall worst;
  for (MetricId id = 0; id < metric_count; ++id) {
    if (figures[id]) worst.keep_worse(against_criteria(context, part, id));
  }
  return worst;
}

/// Words what is suspected by the kind of figure that is short.
Finding short_metric(const RuleContext& context, FindingCode code, GpuList gpus, const Shortfall& shortfall) {
  Finding finding = finding_of_shortfall(code, std::move(gpus), shortfall);
  const MetricSets& sets = metric_sets();
  if (sets.host_memory[shortfall.figure]) {
    finding.suspected = "missing or slow DIMMs, or other work on the node";
  } else if (sets.device[shortfall.figure]) {
    finding.suspected = "the GPU's clocks, held down by power or heat";
  } else if (sets.far[shortfall.figure]) {
    finding.suspected = "the link between the sockets";
  } else if (sets.together[shortfall.figure]) {
    finding.suspected = "the uplink or the memory that these GPUs share";
  } else {
    finding.suspected = "the card, its slot, or a firmware setting";
    finding.hop = context.gpus()[finding.gpus.front()].own_hop();
  }
  return finding;
}

Finding short_memory(const RuleContext& context, FindingCode code, const ExaminedMemory& memory,
                     const Shortfall& shortfall) {
  Finding finding = short_metric(context, code, context.gpus_of_socket(memory.numa->socket), shortfall);
  finding.numa = memory.numa->os_index;
  finding.seen = fmt::format("on NUMA node {}, {}", finding.numa, finding.seen);
  return finding;
}

/// A warning from the criteria must not hide a failure against the peers.
void report_below_criteria(RuleContext& context, const ExaminedGpu& gpu, const MetricSet& figures) {
  const Shortfall worst = worst_against_criteria(context, gpu, figures);
  if (!worst.is_short() || worst_against_levels(context, gpu, figures).severity > worst.severity) return;
  context.report(short_metric(context, FindingCode::below_criteria, {gpu.position}, worst),
                 {{Effect::explains, Reach::its_gpus, figures}});
}

void find_groups_below_criteria(RuleContext& context) {
  // Ranks that share a card each get a part of it.
  if (context.run.facts.node.share_gpu) return;
  for (const ExaminedGpu& first : context.gpus()) {
    if (first.metrics->group != first.position) continue;
    const GpuList group = context.group_of(first);
    const auto is_slow_alone = [&](GpuPosition gpu) {
      return (context.gpus()[gpu].explained & metric_sets().host_link & ~metric_sets().together).any();
    };
    if (std::ranges::any_of(group, is_slow_alone)) continue;
    Shortfall worst;
    for (const GpuPosition gpu : group)
      worst.keep_worse(worst_against_criteria(context, context.gpus()[gpu], metric_sets().together));
    if (!worst.is_short() || worst_total(context, group, metric_sets().node_scope).severity > worst.severity)
      continue;
    context.report(short_metric(context, FindingCode::below_criteria, group, worst),
                   {{Effect::explains, Reach::its_gpus, metric_sets().together}});
  }
}

/// A group is slow only where its socket's total shows it: sockets too are shared unfairly.
void find_outlying_groups(RuleContext& context, int socket) {
  const GpuList gpus = context.gpus_of_socket(socket);
  GpuList slow;
  Shortfall worst;
  for (const GpuPosition first : gpus) {
    if (context.gpus()[first].metrics->group != first) continue;
    const GpuList group = context.group_of(context.gpus()[first]);
    const Shortfall total = worst_total(context, group, metric_sets().node_scope);
    if (!total.is_short()) continue;
    const Shortfall whole = total_against_levels(context, gpus, total.figure);
    if (whole.expected - whole.measured < (total.expected - total.measured) / 2) continue;
    worst.keep_worse(total);
    slow.insert(slow.end(), group.begin(), group.end());
  }
  std::ranges::sort(slow);
  if (worst.is_short()) context.report(short_metric(context, FindingCode::outlier, slow, worst));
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

void find_below_criteria(RuleContext& context) {
  if (context.references.criteria == nullptr) return;
  for (const ExaminedGpu& gpu : context.gpus()) {
    report_below_criteria(context, gpu, metric_sets().host_link & ~metric_sets().together);
    report_below_criteria(context, gpu, metric_sets().device);
  }
  find_groups_below_criteria(context);
  for (const ExaminedMemory& memory : context.memories()) {
    const Shortfall worst = worst_against_criteria(context, memory, metric_sets().host_memory);
    if (!worst.is_short() || memory_against_levels(context, memory).severity > worst.severity) continue;
    context.report(short_memory(context, FindingCode::below_criteria, memory, worst),
                   {{Effect::explains, Reach::its_memory, metric_sets().all}});
  }
}

void find_outliers(RuleContext& context) {
  for (const ExaminedGpu& gpu : context.gpus()) {
    for (const MetricSet& figures : {metric_sets().host_link, metric_sets().device}) {
      const Shortfall worst = worst_against_levels(context, gpu, figures);
      if (worst.is_short())
        context.report(short_metric(context, FindingCode::outlier, {gpu.position}, worst));
    }
  }
  for (const int socket : context.sockets()) find_outlying_groups(context, socket);
  for (const ExaminedMemory& memory : context.memories()) {
    const Shortfall rate = memory_against_levels(context, memory);
    if (rate.is_short() && !memory.explained[rate.figure])
      context.report(short_memory(context, FindingCode::outlier, memory, rate));
  }
}

void find_differing_config(RuleContext& context) {
  const ClassNorms& norms = *context.references.norms;
  const NodeRecord& node = context.run.facts.node;
  std::string differences;
  note_difference(differences, "the driver", node.driver_version, norms.driver);
  note_difference(differences, "the BIOS", node.bios, norms.bios);
  note_difference(differences, "the IOMMU mode", node.iommu, norms.iommu);
  note_difference(differences, "the layout", numa_layout_text(context.run), norms.numa_layout);
  // One DIMM of 48 is 2%, and kernels differ by far less.
  const auto usual_memory = static_cast<double>(norms.memory_bytes);
  if (node.memory_bytes > 0 && usual_memory > 0 &&
      std::abs(static_cast<double>(node.memory_bytes) / usual_memory - 1) > 0.015)
    note_difference(differences, "host memory", size_text(node.memory_bytes), size_text(norms.memory_bytes));
  report_difference(context, {}, differences);

  for (const ExaminedGpu& gpu : context.gpus()) {
    std::string vbios;
    if (gpu.place >= 0) note_difference(vbios, "the VBIOS", gpu.record->vbios, norms.gpus[gpu.place].vbios);
    report_difference(context, {gpu.position}, vbios);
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
       .next_step = run_again},
      {.code = FindingCode::outlier,
       .title = "Slower than its peers",
       .rule = find_outliers,
       .next_step = run_again},
      {.code = FindingCode::config_differs,
       .title = "Configuration differs",
       .rule = find_differing_config,
       .evidence = Evidence::none,
       .suspected = "an update, a setting or a part that this node missed",
       .next_step = "bring it in line with its class, or waive this with the reason"},
  };
}

}  // namespace linksurvey::check
