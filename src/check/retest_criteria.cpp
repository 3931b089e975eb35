#include "linksurvey/check/retest_criteria.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

/// Limits that differ by less than this share are written as one number. The limits of healthy GPUs differ
/// slightly, because each position has its own peers.
constexpr double negligible_difference = 0.02;

/// Whether the check is on a rate that a floor in the criteria can apply to.
bool can_have_floor(const Check& check) {
  return check.quantity == Quantity::rate && !is_latency(check) && check.part.kind != Part::pair &&
         check.part.kind != Part::socket;
}

/// Returns the rate under which the check fails, even with its waiver, or NaN if there is none. The limit of
/// an uplink is divided among its GPUs, because the criteria give the rate of one.
double floor_for_each_gpu(const Check& check) {
  const double limit = check.is_waived() ? check.waived.value : check.fail.value;
  return check.part.kind == Part::uplink ? limit / static_cast<double>(check.part.gpus.size()) : limit;
}

/// Returns the floors of all checks on the same rate as `failed`, in the order of a list in the criteria.
/// That has one for each NUMA node if the rate is of host memory, and otherwise one for each GPU. A part
/// without a limit gets NaN.
std::vector<double> floors_of_each_part(const NodeTable& table, const Check& failed) {
  const NodeResult& node = table.hardware->facts;
  const bool is_host_memory = failed.part.kind == Part::memory;
  std::vector<double> floors(is_host_memory ? node.numa_nodes.size() : node.gpus.size(), unknown_quantity);
  for (const Check& check : table.checks) {
    const bool is_same_rate = check.metric == failed.metric && check.part.kind == failed.part.kind;
    if (!can_have_floor(check) || !is_same_rate) continue;
    if (is_host_memory) {
      const auto numa = std::ranges::find(node.numa_nodes, NumaId{check.part.number}, &NumaNode::os_index);
      if (numa != node.numa_nodes.end()) floors[numa - node.numa_nodes.begin()] = floor_for_each_gpu(check);
    }
    for (const GpuPosition gpu : check.part.gpus) floors[gpu] = floor_for_each_gpu(check);
  }
  return floors;
}

/// Returns the line with the floors of the rate that `failed` is about.
std::string floor_line(const NodeTable& table, const Check& failed) {
  const auto number = [](double rate) { return checked_number_text(rate / gigabyte); };
  if (failed.part.kind == Part::all_gpus)
    return fmt::format("floors.\"{}\" = {}", quantity_name(failed), number(failed.fail.value));

  // Every part gets the limit that was missed, unless it has a clearly different one of its own. The
  // comparison is false for NaN, so that also covers a part without a limit, such as a GPU that hung.
  const double missed = floor_for_each_gpu(failed);
  std::vector<std::string> floors;
  for (const double own : floors_of_each_part(table, failed)) {
    const bool is_clearly_different = std::abs(own / missed - 1) > negligible_difference;
    floors.push_back(number(is_clearly_different ? own : missed));
  }
  return fmt::format("floors.\"{}\" = {}", metric_words(all_metrics()[failed.metric]), one_or_list(floors));
}

/// Returns the line with the link that each GPU must have. A GPU without such a limit gets that of `failed`.
std::string link_line(const NodeTable& table, const Check& failed) {
  const auto quoted = [](PcieLink link) { return fmt::format("\"{}\"", link_name(link)); };
  std::vector<std::string> links(table.hardware->facts.gpus.size(), quoted(failed.wanted_link));
  for (const Check& check : table.checks) {
    if (check.quantity == Quantity::link && check.wanted_link.known())
      links[check.part.gpus.front()] = quoted(check.wanted_link);
  }
  return "link = " + one_or_list(links);
}

/// Returns the line `hops` of the node's criteria, which must have one.
std::string hops_line(const ClassCriteria& criteria) {
  std::vector<std::string> paths;
  paths.reserve(criteria.hops.values.size());
  for (const std::vector<PcieLink>& hops : criteria.hops.values) paths.push_back(hops_toml(hops));
  return "hops = " + one_or_list(paths);
}

/// Returns the line that gives a retest the limit of this failed check. It is empty if no line can or needs
/// to.
std::string line_for(const NodeTable& table, const Check& failed) {
  if (can_have_floor(failed)) return floor_line(table, failed);
  if (failed.quantity == Quantity::link) return link_line(table, failed);
  const bool is_hop_of_criteria =
      failed.quantity == Quantity::hop_link && failed.fail.source == Source::criteria;
  return is_hop_of_criteria && !table.criteria->hops.values.empty() ? hops_line(*table.criteria) : "";
}

/// Returns the node's failed checks, starting with the one that misses its limit by most.
std::vector<const Check*> failed_checks(const NodeTable& table) {
  std::vector<const Check*> failed;
  for (const Check& check : table.checks) {
    if (check.status == Status::fail) failed.push_back(&check);
  }
  // `fmin` gives a check without a margin the value 0.
  std::ranges::stable_sort(failed, {}, [](const Check* check) { return std::fmin(margin_of(*check), 0); });
  return failed;
}

}  // namespace

RetestCriteria retest_criteria(const NodeTable& table) {
  RetestCriteria lines;
  for (const Check* failed : failed_checks(table)) {
    const std::string name = quantity_name(*failed);
    // A GPU that comes back changes the positions of the others, so no list of their limits would fit.
    if (failed->quantity == Quantity::gpu_count)
      return {{name, fmt::format("gpus = {:.0f}", failed->fail.value)}};
    if (lines.contains(name)) continue;
    if (std::string line = line_for(table, *failed); !line.empty()) lines[name] = std::move(line);
  }
  // A card can get lost in any repair, so every retest counts them. Under --share-gpu the lists above have a
  // value for each rank, and would not fit a count of cards.
  const NodeResult& node = table.hardware->facts;
  if (table.status() == Status::fail && !node.gpus.empty() && !node.node.share_gpu)
    lines["gpus"] = fmt::format("gpus = {}", node.gpus.size());
  return lines;
}

}  // namespace linksurvey::check
