// Rules that hold what is left against the criteria and the class.

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/model/units.hpp"
#include "rules.hpp"
#include "shortfall.hpp"

namespace linksurvey {
namespace {

Shortfall against_criteria(const Inquiry& inquiry, const Examined& part, FigureId id) {
  const ClassCriteria& criteria = *inquiry.yardsticks.criteria;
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

Shortfall worst_against_criteria(const Inquiry& inquiry, const Examined& part, const FigureSet& figures) {
  Shortfall worst;
  for (FigureId id = 0; id < figure_count; ++id) {
    if (figures[id]) worst.keep_worse(against_criteria(inquiry, part, id));
  }
  return worst;
}

std::vector<int> gpus_near(const Inquiry& inquiry, const ExaminedMemory& memory) {
  return inquiry.gpus_of_socket(memory.numa->socket);
}

/// Words what is suspected by the kind of figure that is short.
void report_short_figure(Inquiry& inquiry, FindingCode code, std::vector<int> gpus,
                         const Shortfall& shortfall) {
  Finding finding = finding_of_shortfall(code, std::move(gpus), shortfall);
  const FigureSets& sets = figure_sets();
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
    finding.hop = own_hop(inquiry.gpus[finding.gpus.front()]);
  }
  finding.next_step =
      "run this node again; if it stays slow, compare its settings and parts with a good node";
  inquiry.report(std::move(finding));
}

void report_short_memory(Inquiry& inquiry, FindingCode code, ExaminedMemory& memory,
                         const Shortfall& shortfall) {
  report_short_figure(inquiry, code, gpus_near(inquiry, memory), shortfall);
  std::string& seen = inquiry.findings.back().seen;
  seen = fmt::format("on NUMA node {}, {}", memory.numa->os_index, seen);
}

/// A warning from the criteria must not hide a failure against the peers.
void report_below_criteria(Inquiry& inquiry, ExaminedGpu& gpu, const FigureSet& figures) {
  const Shortfall worst = worst_against_criteria(inquiry, gpu, figures);
  if (!worst.is_short() || worst_against_levels(inquiry, gpu, figures).severity > worst.severity) return;
  report_short_figure(inquiry, FindingCode::below_criteria, {gpu.position}, worst);
  gpu.explained |= figures;
}

void find_groups_below_criteria(Inquiry& inquiry) {
  // Ranks that share a card each get a part of it.
  if (inquiry.run.facts.node.share_gpu) return;
  for (const ExaminedGpu& first : inquiry.gpus) {
    if (first.digest->group != first.position) continue;
    const std::vector<int> group = inquiry.group_of(first);
    const auto is_slow_alone = [&](int gpu) {
      return (inquiry.gpus[gpu].explained & figure_sets().host_link & ~figure_sets().together).any();
    };
    if (std::ranges::any_of(group, is_slow_alone)) continue;
    Shortfall worst;
    for (const int gpu : group)
      worst.keep_worse(worst_against_criteria(inquiry, inquiry.gpus[gpu], figure_sets().together));
    if (!worst.is_short() || worst_total(inquiry, group, figure_sets().node_scope).severity > worst.severity)
      continue;
    report_short_figure(inquiry, FindingCode::below_criteria, group, worst);
    for (const int gpu : group) inquiry.gpus[gpu].explained |= figure_sets().together;
  }
}

/// A group is slow only where its socket's total shows it: sockets too are shared unfairly.
void find_outlying_groups(Inquiry& inquiry, int socket) {
  const std::vector<int> gpus = inquiry.gpus_of_socket(socket);
  std::vector<int> slow;
  Shortfall worst;
  for (const int first : gpus) {
    if (inquiry.gpus[first].digest->group != first) continue;
    const std::vector<int> group = inquiry.group_of(inquiry.gpus[first]);
    const Shortfall total = worst_total(inquiry, group, figure_sets().node_scope);
    if (!total.is_short()) continue;
    const Shortfall whole = total_against_levels(inquiry, gpus, total.figure);
    if (whole.expected - whole.measured < (total.expected - total.measured) / 2) continue;
    worst.keep_worse(total);
    slow.insert(slow.end(), group.begin(), group.end());
  }
  std::ranges::sort(slow);
  if (worst.is_short()) report_short_figure(inquiry, FindingCode::outlier, slow, worst);
}

void note_difference(std::string& differences, std::string_view what, const std::string& own,
                     const std::string& usual) {
  if (own.empty() || usual.empty() || own == usual) return;
  differences +=
      fmt::format("{}{} is {}, and its class has {}", differences.empty() ? "" : "; ", what, own, usual);
}

void report_difference(Inquiry& inquiry, std::vector<int> gpus, const std::string& differences) {
  if (differences.empty()) return;
  inquiry.report({.code = FindingCode::config_differs,
                  .severity = Severity::warn,
                  .gpus = std::move(gpus),
                  .seen = differences,
                  .suspected = "an update, a setting or a part that this node missed",
                  .next_step = "bring it in line with its class, or waive this with the reason",
                  .reference = Reference::peers});
}

}  // namespace

void find_below_criteria(Inquiry& inquiry) {
  if (inquiry.yardsticks.criteria == nullptr) return;
  for (ExaminedGpu& gpu : inquiry.gpus) {
    report_below_criteria(inquiry, gpu, figure_sets().host_link & ~figure_sets().together);
    report_below_criteria(inquiry, gpu, figure_sets().device);
  }
  find_groups_below_criteria(inquiry);
  for (ExaminedMemory& memory : inquiry.memories) {
    const Shortfall worst = worst_against_criteria(inquiry, memory, figure_sets().host_memory);
    if (!worst.is_short() || memory_against_levels(inquiry, memory).severity > worst.severity) continue;
    report_short_memory(inquiry, FindingCode::below_criteria, memory, worst);
    memory.explained.set();
  }
}

void find_outliers(Inquiry& inquiry) {
  for (const ExaminedGpu& gpu : inquiry.gpus) {
    for (const FigureSet& figures : {figure_sets().host_link, figure_sets().device}) {
      const Shortfall worst = worst_against_levels(inquiry, gpu, figures);
      if (worst.is_short()) report_short_figure(inquiry, FindingCode::outlier, {gpu.position}, worst);
    }
  }
  for (const int socket : inquiry.sockets()) find_outlying_groups(inquiry, socket);
  for (ExaminedMemory& memory : inquiry.memories) {
    const Shortfall rate = memory_against_levels(inquiry, memory);
    if (rate.is_short() && !memory.explained[rate.figure])
      report_short_memory(inquiry, FindingCode::outlier, memory, rate);
  }
}

void find_differing_config(Inquiry& inquiry) {
  const ClassNorms& norms = *inquiry.yardsticks.norms;
  const NodeRecord& node = inquiry.run.facts.node;
  std::string differences;
  note_difference(differences, "the driver", node.driver_version, norms.driver);
  note_difference(differences, "the BIOS", node.bios, norms.bios);
  note_difference(differences, "the IOMMU mode", node.iommu, norms.iommu);
  note_difference(differences, "the layout", numa_layout_text(inquiry.run), norms.numa_layout);
  // One DIMM of 48 is 2%, and kernels differ by far less.
  const auto usual_memory = static_cast<double>(norms.memory_bytes);
  if (node.memory_bytes > 0 && usual_memory > 0 &&
      std::abs(static_cast<double>(node.memory_bytes) / usual_memory - 1) > 0.015)
    note_difference(differences, "host memory", size_text(node.memory_bytes), size_text(norms.memory_bytes));
  report_difference(inquiry, {}, differences);

  for (const ExaminedGpu& gpu : inquiry.gpus) {
    std::string vbios;
    if (gpu.place >= 0) note_difference(vbios, "the VBIOS", gpu.record->vbios, norms.gpus[gpu.place].vbios);
    report_difference(inquiry, {gpu.position}, vbios);
  }
}

}  // namespace linksurvey
