#include "scenario.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::sim {
namespace {

constexpr std::size_t max_node_groups = 10'000;
constexpr std::size_t max_faults_on_nodes = 1'000'000;

/// Expands a host list such as "gpu[01-04]", or an array of such lists, into the names of the nodes.
std::vector<std::string> read_host_names(const Setting& setting) {
  std::vector<std::string> names;
  for (const Setting* list : setting.one_or_more()) {
    const std::vector<std::string> more = list->parsed(expand_hostlist);
    names.insert(names.end(), more.begin(), more.end());
    if (names.size() > max_hosts) list->refuse(fmt::format("over the limit of {} nodes", max_hosts));
  }
  if (names.empty()) setting.refuse(fmt::format("'{}' names no node", setting.key()));
  return names;
}

/// Adds a node of this group to the scenario for each name in `names`. A name may be used only once.
void add_nodes(Scenario& scenario, const Setting& names, const std::shared_ptr<const NodeGroup>& group) {
  for (std::string& name : read_host_names(names)) {
    if (name.size() > max_name_bytes) {
      names.refuse(fmt::format("a node's name is over the limit of {} bytes", max_name_bytes));
    }
    if (scenario.nodes.size() == max_hosts)
      names.refuse(fmt::format("over the limit of {} nodes", max_hosts));
    const bool is_new = scenario.index_by_name.emplace(lower_case(name), scenario.nodes.size()).second;
    if (!is_new) {
      names.refuse(fmt::format("node '{}' is described twice", name));
    }
    scenario.nodes.push_back({.name = std::move(name), .group = group});
  }
}

/// Reads all [[nodes]] tables, and adds their nodes to the scenario.
void add_groups(Scenario& scenario, const Setting& groups, const std::filesystem::path& folder) {
  const std::vector<const Setting*> tables = groups.one_or_more();
  if (tables.empty()) groups.refuse("'nodes' is empty");
  if (tables.size() > max_node_groups) {
    tables[max_node_groups]->refuse(fmt::format("over the limit of {} [[nodes]] tables", max_node_groups));
  }
  GroupReader reader(folder);
  for (const Setting* table : tables) {
    const auto group = std::make_shared<const NodeGroup>(reader.read(*table));
    const std::size_t nodes_before = scenario.nodes.size();
    add_nodes(scenario, table->require("names"), group);
    const std::size_t nodes_added = scenario.nodes.size() - nodes_before;
    if (!group->cards.empty() && nodes_added > 1) {
      table->require("cards").refuse("a card sits in one node: give that node a [[nodes]] table of its own");
    }
  }
}

/// Reads all [[faults]] tables, and gives each fault to the nodes that it names.
void add_faults(Scenario& scenario, const Setting& faults, const std::filesystem::path& folder) {
  std::size_t placed = 0;
  for (const Setting* table : faults.one_or_more()) {
    const auto fault = std::make_shared<const Fault>(read_fault(*table, folder));
    const Setting& names = table->require("nodes");
    for (const std::string& name : read_host_names(names)) {
      const auto found = scenario.index_by_name.find(lower_case(name));
      if (found == scenario.index_by_name.end()) {
        names.refuse(fmt::format("node '{}' is in no [[nodes]] table", name));
      }
      ++placed;
      if (placed > max_faults_on_nodes) {
        names.refuse(fmt::format("over the limit of {} faults on all nodes together", max_faults_on_nodes));
      }
      ScenarioNode& node = scenario.nodes[found->second];
      check_fault_fits(*table, *fault, node);
      // A table may name a node twice, but the node gets the fault only once.
      const bool has_it_already = !node.faults.empty() && node.faults.back() == fault;
      if (!has_it_already) node.faults.push_back(fault);
    }
  }
}

}  // namespace

std::size_t Scenario::index_of(std::string_view name) const {
  const auto found = index_by_name.find(lower_case(name));
  if (found == index_by_name.end()) throw InputError(fmt::format("the scenario has no node '{}'", name));
  return found->second;
}

std::vector<int> read_positions(const Setting& list, int gpus) {
  std::vector<int> positions;
  for (const Setting& item : list.list()) positions.push_back(static_cast<int>(item.integer(0, gpus - 1)));
  std::ranges::sort(positions);
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return positions;
}

Scenario read_scenario(const Setting& file, const std::filesystem::path& folder) {
  file.allow_keys({"seed", "noise", "scatter", "dips", "node_noise", "pace", "nodes", "faults"});
  Scenario scenario;
  if (const Setting* seed = file.find("seed")) {
    using Limits = std::numeric_limits<std::int64_t>;
    scenario.seed = static_cast<std::uint64_t>(seed->integer(Limits::min(), Limits::max()));
  }
  if (const Setting* noise = file.find("noise")) scenario.noise = noise->number(0, 0.5);
  if (const Setting* scatter = file.find("scatter")) scenario.scatter = scatter->number(0, 10);
  if (const Setting* dips = file.find("dips")) scenario.dips = dips->number(0, 0.1);
  if (const Setting* node_noise = file.find("node_noise")) scenario.node_noise = node_noise->number(0, 0.1);
  if (const Setting* pace = file.find("pace")) scenario.pace = pace->number(0, 10'000);
  const Setting* groups = file.find("nodes");
  if (groups == nullptr) file.refuse("a scenario needs at least one [[nodes]] table");
  add_groups(scenario, *groups, folder);
  if (const Setting* faults = file.find("faults")) add_faults(scenario, *faults, folder);
  return scenario;
}

}  // namespace linksurvey::sim
