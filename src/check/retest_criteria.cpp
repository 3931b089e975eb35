#include "linksurvey/check/retest_criteria.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "linksurvey/support/units.hpp"

namespace linksurvey::check {
namespace {

/// Returns one value if all are equal, and otherwise a TOML list of them.
std::string value_or_list(const std::vector<std::string>& values) {
  const bool are_all_equal = std::ranges::count(values, values.front()) == std::ssize(values);
  return are_all_equal ? values.front() : fmt::format("[{}]", fmt::join(values, ", "));
}

/// Whether the check is on a rate that a floor in the criteria can apply to.
bool can_have_floor(const Check& check) {
  return check.quantity == Quantity::rate && !is_latency(check) && check.part.kind != Part::pair &&
         check.part.kind != Part::socket;
}

/// Returns the limit under which the check fails, even with its waiver. It is NaN if there is none.
double failing_rate(const Check& check) { return check.is_waived() ? check.waived.value : check.fail.value; }

/// Returns the limits of all checks on the same rate as `failed`, in the order of a list in the criteria.
/// That has one for each NUMA node if the rate is of host memory, and otherwise one for each GPU. The limit
/// of an uplink is divided among its GPUs. A part without a limit gets NaN.
std::vector<double> limits_of_each_part(const NodeTable& table, const Check& failed) {
  const NodeResult& node = table.hardware->facts;
  const bool is_host_memory = failed.part.kind == Part::memory;
  std::vector<double> limits(is_host_memory ? node.numa_nodes.size() : node.gpus.size(), unknown_quantity);
  for (const Check& check : table.checks) {
    const bool is_same_rate = check.metric == failed.metric && check.part.kind == failed.part.kind;
    if (!can_have_floor(check) || !is_same_rate) continue;
    if (is_host_memory) {
      const auto numa = std::ranges::find(node.numa_nodes, NumaId{check.part.number}, &NumaNode::os_index);
      limits.at(numa - node.numa_nodes.begin()) = failing_rate(check);
    }
    for (const GpuPosition gpu : check.part.gpus)
      limits.at(gpu) = failing_rate(check) / static_cast<double>(check.part.gpus.size());
  }
  return limits;
}

std::string floor_line(const NodeTable& table, const Check& failed) {
  const auto number = [](double rate) { return checked_number_text(rate / gigabyte); };
  if (failed.part.kind == Part::all_gpus)
    return fmt::format("floors.\"{}\" = {}", quantity_name(failed), number(failed.fail.value));

  const std::vector<double> limits = limits_of_each_part(table, failed);
  // A list cannot leave out a part. So a part without a limit, such as a GPU that hung, gets the lowest one.
  double lowest = failed.fail.value;
  for (const double limit : limits) lowest = std::fmin(lowest, limit);
  std::vector<std::string> floors;
  floors.reserve(limits.size());
  for (const double limit : limits) floors.push_back(number(std::isnan(limit) ? lowest : limit));
  return fmt::format("floors.\"{}\" = {}", metric_words(all_metrics()[failed.metric]), value_or_list(floors));
}

/// Returns the line with the link that each GPU must have. A GPU without such a limit gets that of `failed`.
std::string link_line(const NodeTable& table, const Check& failed) {
  const auto quoted = [](PcieLink link) { return fmt::format("\"{}\"", link_name(link)); };
  std::vector<std::string> links(table.hardware->facts.gpus.size(), quoted(failed.wanted_link));
  for (const Check& check : table.checks) {
    if (check.quantity == Quantity::link && check.wanted_link.known())
      links.at(check.part.gpus.front()) = quoted(check.wanted_link);
  }
  return "link = " + value_or_list(links);
}

}  // namespace

RetestCriteria retest_criteria(const NodeTable& table) {
  RetestCriteria lines;
  for (const Check& check : table.checks) {
    if (check.status != Status::fail) continue;
    const std::string name = quantity_name(check);
    // A GPU that comes back changes the positions of the others, so no list of their limits would fit.
    if (check.quantity == Quantity::gpu_count)
      return {{name, fmt::format("gpus = {:.0f}", check.fail.value)}};
    if (lines.contains(name)) continue;
    if (check.quantity == Quantity::link) lines[name] = link_line(table, check);
    if (can_have_floor(check)) lines[name] = floor_line(table, check);
  }
  return lines;
}

}  // namespace linksurvey::check
