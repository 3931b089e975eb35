#include "demands.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "linksurvey/support/text.hpp"

namespace linksurvey::check {
namespace {

constexpr int max_numa_nodes = 1024;

/// "[[0, 1], [2, 3]]", in one order and without GPUs that are alone.
std::string groups_text(std::vector<std::vector<int>> groups) {
  for (std::vector<int>& group : groups) std::ranges::sort(group);
  std::erase_if(groups, [](const std::vector<int>& group) { return group.size() < 2; });
  std::ranges::sort(groups);
  return fmt::format("{}", groups);
}

std::vector<int> read_numbers(const Setting& list, int limit) {
  std::vector<int> numbers;
  for (const Setting& item : list.list()) numbers.push_back(static_cast<int>(item.integer(0, limit - 1)));
  return numbers;
}

std::vector<std::string> read_accepted(const Setting& setting, Property property) {
  if (property == Property::near_numa) return {fmt::format("{}", read_numbers(setting, max_numa_nodes))};
  if (property == Property::shared) {
    std::vector<std::vector<int>> groups;
    for (const Setting& group : setting.list()) groups.push_back(read_numbers(group, max_criteria_gpus));
    return {groups_text(std::move(groups))};
  }
  std::vector<std::string> accepted;
  for (const Setting* item : setting.one_or_more())
    accepted.push_back(property == Property::numa_nodes ? std::to_string(item->integer(1, max_numa_nodes))
                                                        : std::string(trimmed(item->text())));
  if (accepted.empty() || std::ranges::count(accepted, "") > 0)
    setting.refuse(fmt::format("'{}' is empty: leave it out to accept any", setting.key()));
  return accepted;
}

std::string sharing_of(const results::RunMetrics& run, const Demand& demand) {
  std::map<GpuPosition, std::vector<int>> members;
  for (const GpuRecord& gpu : run.facts.gpus) members[run.gpus[gpu.gpu].group].push_back(gpu.gpu);
  std::vector<std::vector<int>> groups;
  groups.reserve(members.size());
  for (auto& [first, gpus] : members) groups.push_back(std::move(gpus));
  const std::string text = groups_text(std::move(groups));
  // Where the topology shows no switch, only the pairs can.
  const MetricId pairs = metric_id({TestKind::copy, Scope::pair, Placement::near, Direction::h2d});
  const bool paired = run.gpus[0].readings[pairs].availability == results::Availability::measured;
  return paired || text != "[]" || text == demand.accepted.front() ? text : "";
}

std::string property_of_node(const results::RunMetrics& run, const Demand& demand) {
  if (demand.property == Property::driver) return run.facts.node.driver_version;
  if (demand.property == Property::bios) return run.facts.node.bios;
  if (demand.property == Property::numa_nodes) return std::to_string(run.facts.numa_nodes.size());
  if (demand.property == Property::shared) return sharing_of(run, demand);
  std::vector<int> near;
  near.reserve(run.facts.gpus.size());
  for (const GpuRecord& gpu : run.facts.gpus) near.push_back(gpu.near_numa);
  return fmt::format("{}", near);
}

}  // namespace

std::vector<Demand> read_demands(const Setting& table) {
  std::vector<Demand> demands;
  for (std::size_t index = 0; const std::string_view key : enum_names(Property{})) {
    const auto property = static_cast<Property>(index++);
    if (const Setting* setting = table.find(key))
      demands.push_back({property, read_accepted(*setting, property)});
  }
  return demands;
}

std::vector<Observed> observe(const results::RunMetrics& run, const Demand& demand) {
  std::vector<Observed> seen;
  if (demand.property == Property::vbios || demand.property == Property::gpu_model) {
    for (const GpuRecord& gpu : run.facts.gpus) {
      if (gpu.state == GpuState::ready)
        seen.push_back({{gpu.gpu}, demand.property == Property::vbios ? gpu.vbios : gpu.model});
    }
  } else if (std::ranges::count(run.facts.gpus, GpuState::ready, &GpuRecord::state) > 0) {
    seen.push_back({{}, property_of_node(run, demand)});
  }
  for (Observed& one : seen) {
    // "570" accepts 570.86.15.
    one.accepted = std::ranges::any_of(demand.accepted, [&](const std::string& value) {
      return lower_case(one.value + ".").starts_with(lower_case(value + "."));
    });
  }
  return seen;
}

std::string accepted_words(const Demand& demand) {
  return fmt::format("{}", fmt::join(demand.accepted, " or "));
}

}  // namespace linksurvey::check
