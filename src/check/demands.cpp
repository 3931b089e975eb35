#include "demands.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

constexpr int max_numa_nodes = 1024;

/// Returns text such as "[[0, 1], [2, 3]]". The groups are sorted, and those of one GPU are left out, so the
/// same wiring always gives the same text.
std::string groups_text(std::vector<std::vector<int>> groups) {
  for (std::vector<int>& group : groups) std::ranges::sort(group);
  std::erase_if(groups, [](const std::vector<int>& group) { return group.size() < 2; });
  std::ranges::sort(groups);
  return fmt::format("{}", groups);
}

/// Reads a list of whole numbers, each from 0 to `limit` - 1.
std::vector<int> read_numbers(const Setting& list, int limit) {
  std::vector<int> numbers;
  for (const Setting& item : list.list()) numbers.push_back(static_cast<int>(item.integer(0, limit - 1)));
  return numbers;
}

/// Reads the texts that the criteria accept for a setting, such as several driver versions. For `near_numa`
/// and `shared`, the whole list is one value, and becomes one text such as "[0, 0, 1, 1]".
std::vector<std::string> read_accepted(const Setting& setting, Quantity demanded) {
  if (demanded == Quantity::near_numa) return {fmt::format("{}", read_numbers(setting, max_numa_nodes))};
  if (demanded == Quantity::shared) {
    std::vector<std::vector<int>> groups;
    for (const Setting& group : setting.list()) groups.push_back(read_numbers(group, max_criteria_gpus));
    return {groups_text(std::move(groups))};
  }
  std::vector<std::string> accepted;
  for (const Setting* item : setting.one_or_more())
    accepted.push_back(demanded == Quantity::numa_nodes ? std::to_string(item->integer(1, max_numa_nodes))
                                                        : std::string(trimmed(item->text())));
  if (accepted.empty() || std::ranges::count(accepted, "") > 0)
    setting.refuse(fmt::format("'{}' is empty: leave it out to accept any", setting.key()));
  return accepted;
}

/// Returns the groups of GPUs that share an uplink, such as "[[0, 1], [2, 3]]", or "[]" if there are none. It
/// returns empty text, which means unknown, if the criteria demand groups and the run neither found any nor
/// measured pairs.
std::string sharing_of(const results::RunMetrics& run, const Demand& demand) {
  std::vector<std::vector<int>> groups;
  for (const GpuList& gpus : results::uplink_groups(run)) groups.emplace_back(gpus.begin(), gpus.end());
  std::string text = groups_text(std::move(groups));
  const bool found_shared_uplinks = text != "[]";
  const bool demands_shared_uplinks = demand.accepted.front() != "[]";
  if (found_shared_uplinks || !demands_shared_uplinks) return text;
  // The topology may hide a switch, so only measured pairs can prove that no uplink is shared.
  const MetricId pairs = metric_id({TestKind::copy, Scope::pair, Placement::near, Direction::h2d});
  const bool has_pairs = run.gpus[0].readings[pairs].availability == results::Availability::measured;
  return has_pairs ? text : "";
}

/// Returns the node's value for a demand, in the form that `read_accepted` gives. It is empty if the run
/// could not tell.
std::string setting_of_node(const results::RunMetrics& run, const Demand& demand) {
  if (demand.setting == Quantity::driver) return run.facts.node.driver_version;
  if (demand.setting == Quantity::bios) return run.facts.node.bios;
  if (demand.setting == Quantity::numa_nodes) return std::to_string(run.facts.numa_nodes.size());
  if (demand.setting == Quantity::shared) return sharing_of(run, demand);
  // What is left is `near_numa`, because the demands on single GPUs never come here.
  std::vector<int> near;
  near.reserve(run.facts.gpus.size());
  for (const GpuRecord& gpu : run.facts.gpus) near.push_back(gpu.near_numa);
  return fmt::format("{}", near);
}

/// Returns a check that fails unless the demand accepts `value`. It is incomplete if `value` is empty.
Check demand_check(const results::RunMetrics& run, const Demand& demand, Part part, std::string value) {
  // "570" accepts 570.86.15. The added dots keep "57" from accepting it too.
  const bool accepted = std::ranges::any_of(demand.accepted, [&](const std::string& wanted) {
    return lower_case(value + ".").starts_with(lower_case(wanted + "."));
  });
  Check check{.part = std::move(part),
              .quantity = demand.setting,
              .fail = {.source = Source::criteria},
              .value_text = std::move(value),
              .limit_text = fmt::format("{}", fmt::join(demand.accepted, " or ")),
              .status = accepted ? Status::pass : Status::fail,
              .run = &run};
  if (check.value_text.empty()) {
    check.status = Status::incomplete;
    check.doubt = Doubt::no_result;
  }
  return check;
}

}  // namespace

std::vector<Demand> read_demands(const Setting& table) {
  using enum Quantity;
  std::vector<Demand> demands;
  for (const Quantity demanded : {driver, bios, vbios, gpu_model, numa_nodes, near_numa, shared}) {
    if (const Setting* setting = table.find(name_of(demanded)))
      demands.push_back({demanded, read_accepted(*setting, demanded)});
  }
  return demands;
}

void check_demand(const results::RunMetrics& run, const Demand& demand, std::vector<Check>& checks) {
  if (demand.setting == Quantity::vbios || demand.setting == Quantity::gpu_model) {
    for (const GpuRecord& gpu : run.facts.gpus) {
      if (gpu.state != GpuState::ready) continue;
      checks.push_back(demand_check(run, demand, {Part::gpu, {gpu.gpu}},
                                    demand.setting == Quantity::vbios ? gpu.vbios : gpu.model));
    }
  } else if (std::ranges::count(run.facts.gpus, GpuState::ready, &GpuRecord::state) > 0) {
    checks.push_back(demand_check(run, demand, {Part::node}, setting_of_node(run, demand)));
  }
}

}  // namespace linksurvey::check
