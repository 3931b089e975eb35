#include "circumstances.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "finding_specs.hpp"

namespace linksurvey::check {
namespace {

/// Daemons keep a processor or two busy. It takes a good part of a socket to crowd its memory.
constexpr double least_busy_cores = 3;
constexpr double least_busy_share = 0.125;

double busy_threshold(const NodeResult& node) {
  double cores = 0;
  for (const NumaNode& numa : node.numa_nodes) cores += numa.cores;
  return std::max(least_busy_cores, least_busy_share * cores / std::max(node.node.sockets, 1));
}

/// 0 where it is not known, or has no bearing.
double load_beside(const RuleContext& context, const Shortfall& low) {
  if (metric_sets().device[low.metric]) return 0;
  float cores = 0;
  for (const GpuPosition gpu : low.gpus)
    cores = std::fmax(cores, context.run.gpus[gpu].readings[low.metric].foreign_cores);
  for (std::size_t index = 0; index < context.memories().size(); ++index) {
    if (context.memories()[index].numa->os_index == low.numa)
      cores = std::fmax(cores, context.run.memories[index][low.metric].foreign_cores);
  }
  return cores;
}

/// Those that make it as severe as it is.
std::vector<Shortfall> deciding_figures(const Finding& finding) {
  std::vector<Shortfall> figures = finding.shortfalls;
  std::erase_if(figures, [&](const Shortfall& low) { return low.severity < finding.severity; });
  if (const auto id = finding.figure ? find_metric(*finding.figure) : std::nullopt; id && figures.empty())
    figures.push_back({.metric = *id, .gpus = finding.gpus});
  return figures;
}

std::string count_text(int count) { return count < 0 ? "" : std::to_string(count); }

}  // namespace

std::vector<Shortfall> blame_busy_host(const RuleContext& context, std::vector<Finding>& findings) {
  const double threshold = busy_threshold(context.run.facts);
  std::vector<Shortfall> set_aside;
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    const bool may_be_load = spec_of(finding.code).may_be_noise && finding.severity != Severity::info;
    const std::vector<Shortfall> figures = may_be_load ? deciding_figures(finding) : std::vector<Shortfall>();
    if (figures.empty() || std::ranges::any_of(figures, [&](const Shortfall& low) {
          return load_beside(context, low) < threshold;
        })) {
      kept.push_back(std::move(finding));
      continue;
    }
    set_aside.insert(set_aside.end(), figures.begin(), figures.end());
    const auto says_so = [&](const Finding& other) {
      return other.code == FindingCode::disturbed && other.severity == Severity::incomplete &&
             other.gpus == finding.gpus;
    };
    if (std::ranges::any_of(kept, says_so)) continue;
    const Shortfall& first = figures.front();
    kept.push_back(
        {.code = FindingCode::disturbed,
         .severity = Severity::incomplete,
         .gpus = finding.gpus,
         .seen = fmt::format("other processes kept {:.0f} processors of the socket busy, and {}",
                             load_beside(context, first), first.is_short() ? first.words() : finding.seen),
         .next_step = "these figures say nothing about the hardware: run this node again when it is idle",
         .pci = finding.pci,
         .confirmed = true});
  }
  findings = std::move(kept);
  return set_aside;
}

std::vector<std::pair<std::string_view, std::string>> host_settings(const results::RunMetrics& run) {
  const NodeRecord& node = run.facts.node;
  const int persistence = run.facts.gpus.empty() ? unknown_count : run.facts.gpus.front().persistence_mode;
  return {{"the governor", node.governor},
          {"the ASPM policy", node.aspm},
          {"transparent_hugepage", node.huge_pages},
          {"numa_balancing", count_text(node.numa_balancing)},
          {"persistence mode", count_text(persistence)},
          {"the number of DIMMs", count_text(node.dimms)}};
}

void fit_to_node(const RuleContext& context, Finding& finding) {
  const bool is_slow = !finding.shortfalls.empty();
  if (finding.gpus.empty() || finding.severity == Severity::incomplete || (!is_slow && !finding.hop)) return;
  const GpuRecord& gpu = *context.gpus()[finding.gpus.front()].record;
  if (gpu.is_in_guest() && finding.code != FindingCode::link_limited)
    finding.next_step =
        "this is a virtual machine: give this finding to whoever runs its host, or ask for another";
  if (!is_slow || !spec_of(finding.code).may_be_noise) return;
  if (gpu.confidential > 0 && metric_sets().host_link[finding.shortfalls.front().metric]) {
    finding.suspected = "confidential computing, in which every copy is encrypted";
    finding.next_step = "survey the node with that mode off, or give its rates in the criteria";
  }
  const std::vector<std::string>& usual = context.references.norms->settings;
  const auto settings = host_settings(context.run);
  for (std::size_t index = 0; index < usual.size(); ++index) {
    const auto& [name, own] = settings[index];
    if (!own.empty() && !usual[index].empty() && own != usual[index])
      finding.suspected += fmt::format("; {} is {} here, and {} in its class", name, own, usual[index]);
  }
}

}  // namespace linksurvey::check
