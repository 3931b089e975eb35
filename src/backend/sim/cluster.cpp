#include "linksurvey/backend/sim/cluster.hpp"

#include "device.hpp"
#include "linksurvey/support/text.hpp"
#include "scenario.hpp"

namespace linksurvey::sim {

struct SimulatedCluster::Contents {
  Scenario scenario;
  std::vector<SimulatedNode> nodes;
};

SimulatedCluster::SimulatedCluster(const std::filesystem::path& scenario)
    : SimulatedCluster(read_text_file(scenario, max_config_bytes), scenario) {}

SimulatedCluster::SimulatedCluster(std::string_view text, const std::filesystem::path& scenario)
    : contents_(std::make_unique<Contents>()) {
  contents_->scenario = read_scenario(parse_config(text, scenario.string()), scenario.parent_path());
  for (const ScenarioNode& node : contents_->scenario.nodes) {
    contents_->nodes.push_back({node.name, node.group->partition, node.group->gpus()});
  }
}

SimulatedCluster::~SimulatedCluster() = default;

const std::vector<SimulatedNode>& SimulatedCluster::nodes() const { return contents_->nodes; }

std::unique_ptr<measure::Machine> SimulatedCluster::machine(const std::string& name, SimMode mode) const {
  const Scenario& scenario = contents_->scenario;
  const ScenarioNode& node = scenario.nodes[scenario.index_of(name)];
  return simulated_machine(std::make_shared<const NodeModel>(scenario, node, mode));
}

}  // namespace linksurvey::sim
