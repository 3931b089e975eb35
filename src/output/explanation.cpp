#include "explanation.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "linksurvey/compare/overview.hpp"
#include "linksurvey/diagnose/finding.hpp"
#include "linksurvey/support/units.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

using Sentences = std::vector<std::string>;

/// Zero if the rate was not measured.
double rate_or_zero(const results::Readings& readings, const MetricKey& key) {
  return std::fmax(0, readings[metric_id(key)].own_rate(key.direction));
}

/// Names each group of GPUs that slowed each other in pairs, and the other devices on its uplink.
void explain_shared_links(const results::RunMetrics& run, Sentences& sentences) {
  for (const SharingGroup& group : run.sharing) {
    const bool one_card = run.facts.gpus[group.gpus.front()].pci == run.facts.gpus[group.gpus.back()].pci;
    std::string where =
        group.root_port.empty() ? "the topology does not show it" : "root port " + group.root_port;
    if (one_card) where = "ranks on one card";
    sentences.push_back(
        fmt::format("GPUs {} share a link ({}), which carries {:.1f} GB/s of uploads or {:.1f} of downloads.",
                    fmt::join(group.gpus, ","), where, group.h2d_bytes_per_second / gigabyte,
                    group.d2h_bytes_per_second / gigabyte));
    std::map<std::string, std::vector<std::string>> addresses;
    for (const Neighbour& device : group.neighbours) addresses[device.description].push_back(device.pci);
    for (const auto& [description, devices] : addresses)
      sentences.push_back(fmt::format("  Also on it: {} at {}", description, fmt::join(devices, ", ")));
  }
}

/// Says so if pairs were measured and none slowed each other. It also names each set
/// of GPUs that are under one root port, but did not slow any other GPU in a pair.
void explain_unshared_links(const results::RunMetrics& run, Sentences& sentences) {
  std::set<GpuPosition> sharing;
  for (const SharingGroup& group : run.sharing) sharing.insert(group.gpus.begin(), group.gpus.end());
  std::map<std::string, std::set<GpuPosition>> unhindered_by_root_port;
  for (const GpuRecord& gpu : run.facts.gpus) {
    const bool ran_in_a_pair =
        rate_or_zero(run.gpus[gpu.gpu].readings, {.scope = Scope::pair, .direction = Direction::h2d}) > 0;
    if (ran_in_a_pair && !sharing.contains(gpu.gpu)) unhindered_by_root_port[gpu.root_port].insert(gpu.gpu);
  }
  if (!unhindered_by_root_port.empty() && run.sharing.empty())
    sentences.emplace_back("In the pairs that were tested, the GPUs did not slow each other.");
  for (const auto& [port, gpus] : unhindered_by_root_port) {
    if (port.empty() || gpus.size() < 2) continue;
    sentences.push_back(fmt::format("GPUs {} are under one root port, {}, but two of them do not fill it.",
                                    fmt::join(gpus, ","), port));
  }
}

/// Compares the node's total with what its links allow, and with what its near memory gives the processors.
/// It adds nothing if the total or the memory's rate was not measured.
void explain_total(const results::RunMetrics& run, Direction direction, const diagnose::NodeVerdict& verdict,
                   Sentences& sentences) {
  const compare::NodeTotal node = compare::node_total(run, direction, verdict);
  if (node.together == 0 || node.memory == 0) return;
  const std::string_view links = run.sharing.empty() ? "links" : "uplinks";
  const std::string_view memory_access = direction == Direction::h2d ? "read" : "written";
  sentences.push_back(fmt::format(
      "The node {} {:.0f} GB/s in total. Measured one at a time, the {} add up to {:.0f} GB/s. Host memory "
      "can be {} at {:.0f} GB/s, by the fastest test of each NUMA node. Limited by: {}.",
      diagnose::direction_word(direction), node.together / gigabyte, links, node.links / gigabyte,
      memory_access, node.memory / gigabyte, limiting_part_text(node.limited_by)));
}

void explain_beside(const results::RunMetrics& run, Sentences& sentences) {
  const results::JobRuns job{&run};
  std::ranges::move(beside_sentences(compare::beside_rates({&job})), std::back_inserter(sentences));
}

void explain_latency(const results::RunMetrics& run, Sentences& sentences) {
  const results::JobRuns job{&run};
  if (const std::string times = latency_text(compare::median_latency({&job})); !times.empty())
    sentences.push_back(fmt::format("A GPU reads host memory in {}.", times));
}

/// Gives the latency and the peak rate that each sweep found, but only for the first GPU that has a sweep.
void explain_sweeps(const NodeResult& node, Sentences& sentences) {
  for (const SweepFit& fit : node.fits) {
    if (fit.gpu != node.fits.front().gpu) continue;
    sentences.push_back(fmt::format(
        "Sweep of GPU {}, {} {}: latency {}, peak {:.1f} GB/s, half of that at {}.", fit.gpu,
        name_of(fit.direction), name_of(fit.placement), seconds_text(fit.latency_seconds),
        fit.peak_bytes_per_second / gigabyte, size_text(static_cast<std::uint64_t>(fit.half_peak_bytes))));
  }
}

/// Gives the node's total rate at the start, at the end and at the lowest point of the soak, if it had one.
void explain_soak(const results::RunMetrics& run, Sentences& sentences) {
  const auto& totals = run.soak;
  if (totals.empty()) return;
  const auto [start_seconds, start_rate] = totals.front();
  const double end_rate = totals.back().second;
  const auto rate_of_point = [](const auto& point) { return point.second; };
  const auto [lowest_seconds, lowest_rate] = *std::ranges::min_element(totals, {}, rate_of_point);
  sentences.push_back(fmt::format(
      "In the soak of {:g} s, the uploads and downloads of all GPUs added up to {:.1f} GB/s at the start "
      "and {:.1f} at the end. The lowest total was {:.1f}, at {:.0f} s. The slowest link was {}.",
      run.facts.node.soak_seconds, start_rate / gigabyte, end_rate / gigabyte, lowest_rate / gigabyte,
      lowest_seconds - start_seconds, link_name(run.lowest_soak_link)));
}

}  // namespace

std::vector<std::string> explain_rates(const results::RunMetrics& run, const diagnose::NodeVerdict& verdict) {
  Sentences sentences;
  explain_shared_links(run, sentences);
  explain_unshared_links(run, sentences);
  for (const Direction direction : {Direction::h2d, Direction::d2h})
    explain_total(run, direction, verdict, sentences);
  explain_beside(run, sentences);
  explain_latency(run, sentences);
  explain_sweeps(run.facts, sentences);
  explain_soak(run, sentences);
  return sentences;
}

}  // namespace linksurvey::output
