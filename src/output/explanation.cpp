#include "explanation.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "linksurvey/model/sharing.hpp"
#include "linksurvey/support/statistics.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::output {
namespace {

using Sentences = std::vector<std::string>;

bool is_near_figure(const Measurement& figure, TestKind test) {
  return figure.test == test && figure.status == Status::ok && figure.placement == Placement::near;
}

void explain_sharing(const NodeResult& node, const std::vector<SharingGroup>& groups, Sentences& sentences) {
  std::set<GpuPosition> in_groups;
  for (const SharingGroup& group : groups) {
    in_groups.insert(group.gpus.begin(), group.gpus.end());
    const bool one_card = node.gpus[group.gpus.front()].pci == node.gpus[group.gpus.back()].pci;
    std::string shown =
        group.root_port.empty() ? "the topology does not show it" : "root port " + group.root_port;
    if (one_card) shown = "ranks on one card";
    std::string sentence = fmt::format(
        "GPUs {} share a link ({}): {:.1f} h2d, {:.1f} d2h GB/s in all.", fmt::join(group.gpus, ","), shown,
        group.h2d_bytes_per_second / gigabyte, group.d2h_bytes_per_second / gigabyte);
    sentences.push_back(std::move(sentence));
    std::map<std::string, std::vector<std::string>> addresses;
    for (const Neighbour& device : group.neighbours) addresses[device.description].push_back(device.pci);
    for (const auto& [description, devices] : addresses) {
      sentences.push_back(fmt::format("  Also on it: {} at {}", description, fmt::join(devices, ", ")));
    }
  }

  std::map<std::string, std::set<GpuPosition>> unhindered;
  bool has_pairs = false;
  for (const Measurement& figure : node.measurements) {
    if (figure.scope != Scope::pair || !is_near_figure(figure, TestKind::copy)) continue;
    has_pairs = true;
    if (!in_groups.contains(figure.gpu)) unhindered[node.gpus[figure.gpu].root_port].insert(figure.gpu);
  }
  if (has_pairs && groups.empty()) sentences.emplace_back("No two GPUs share a link, measured in pairs.");
  for (const auto& [port, gpus] : unhindered) {
    if (port.empty() || gpus.size() < 2) continue;
    sentences.push_back(fmt::format("GPUs {} are under one root port, {}, which does not hold a pair back.",
                                    fmt::join(gpus, ","), port));
  }
}

std::string_view limit_of(double total, double links, double memory) {
  // Memory that is this slow has lowered the links' own figures too.
  if (total >= 0.9 * memory && total <= 1.1 * memory) return "DRAM";
  if (total >= 0.9 * links) return "the links";
  return total >= 0.75 * memory ? "DRAM" : "something between them, such as the root complex";
}

/// Holds the node's total against what its links allow and against what its near memory gives the CPUs.
void explain_total(const NodeResult& node, const std::vector<SharingGroup>& groups, Direction direction,
                   Sentences& sentences) {
  std::set<NumaId> near_nodes;
  std::map<GpuPosition, double> alone;
  double total = 0;
  for (const Measurement& figure : node.measurements) {
    if (!is_near_figure(figure, TestKind::copy) || figure.direction != direction) continue;
    if (figure.scope == Scope::solo) alone[figure.gpu] = figure.bytes_per_second;
    if (figure.scope == Scope::node) total += figure.bytes_per_second;
    near_nodes.insert(figure.numa);
  }
  double links = 0;
  for (const SharingGroup& group : groups) {
    links += direction == Direction::h2d ? group.h2d_bytes_per_second : group.d2h_bytes_per_second;
    for (const GpuPosition gpu : group.gpus) alone.erase(gpu);
  }
  for (const auto& [gpu, rate] : alone) links += rate;
  double memory = 0;
  for (const Measurement& figure : node.measurements) {
    const Variant like_the_copy = direction == Direction::h2d ? Variant::read : Variant::write_nt;
    if (is_near_figure(figure, TestKind::host_memory) && figure.variant == like_the_copy &&
        near_nodes.contains(figure.numa)) {
      memory += figure.bytes_per_second;
    }
  }
  if (total == 0 || memory == 0) return;
  sentences.push_back(
      fmt::format("All at once, {}: {:.0f} GB/s, of {:.0f} for the links and {:.0f} for DRAM: held by {}.",
                  name_of(direction), total / gigabyte, links / gigabyte, memory / gigabyte,
                  limit_of(total, links, memory)));
}

void explain_sweeps(const NodeResult& node, Sentences& sentences) {
  for (const SweepFit& fit : node.fits) {
    if (fit.gpu != node.fits.front().gpu) continue;
    sentences.push_back(fmt::format(
        "Sweep of GPU {}, {} {}: latency {}, peak {:.1f} GB/s, half of that at {}.", fit.gpu,
        name_of(fit.direction), name_of(fit.placement), seconds_text(fit.latency_seconds),
        fit.peak_bytes_per_second / gigabyte, size_text(static_cast<std::uint64_t>(fit.half_peak_bytes))));
  }
}

void explain_soak(const NodeResult& node, Sentences& sentences) {
  std::map<double, double> totals;
  PcieLink lowest;
  for (const Measurement& figure : node.measurements) {
    if (!is_near_figure(figure, TestKind::soak)) continue;
    totals[figure.at_seconds] += figure.bytes_per_second;
    lowest = weaker_link(lowest, figure.link);
  }
  if (totals.empty()) return;
  const auto worst = std::ranges::min_element(totals, {}, [](const auto& point) { return point.second; });
  sentences.push_back(
      fmt::format("Soak of {}: {:.1f} GB/s in all at first, {:.1f} at last, lowest {:.1f} after {:.0f} s; "
                  "lowest link {}.",
                  seconds_text(node.node.soak_seconds), totals.begin()->second / gigabyte,
                  totals.rbegin()->second / gigabyte, worst->second / gigabyte,
                  worst->first - totals.begin()->first, link_name(lowest)));
}

}  // namespace

std::vector<std::string> explain_figures(const NodeResult& node) {
  Sentences sentences;
  const std::vector<SharingGroup> groups = sharing_groups(node);
  explain_sharing(node, groups, sentences);
  for (const Direction direction : {Direction::h2d, Direction::d2h})
    explain_total(node, groups, direction, sentences);
  explain_sweeps(node, sentences);
  explain_soak(node, sentences);
  return sentences;
}

}  // namespace linksurvey::output
