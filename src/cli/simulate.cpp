#include <fmt/format.h>

#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/output/summary.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "settings_options.hpp"

namespace linksurvey::cli {
namespace {

struct SimulateOptions {
  std::string scenario;
  std::string output;
  SettingsOptions settings;
};

int simulate_survey(const SimulateOptions& options) {
  runner::NodeTask task = options.settings.node_task();
  const sim::SimulatedCluster cluster(options.scenario);
  store::SurveyWriter writer(options.output, options.settings.force);
  output::Summary summary;
  for (const sim::SimulatedNode& node : cluster.nodes()) {
    task.identity.name = node.name;
    task.identity.partition = node.partition;
    const std::unique_ptr<measure::Machine> machine = cluster.machine(node.name, sim::SimMode::recorded);
    runner::LocalRankGroup ranks(*machine, node.gpus);
    const NodeResult result = runner::survey_node(ranks, machine->inventory(), task);
    writer.append(result);
    writer.expect({node.name, node.partition});
    summary.add(result);
  }
  writer.commit();
  fmt::print("{}", summary.text());
  print_diagnostic("wrote the simulated survey " + options.output);
  return 0;
}

const Registration simulate_registration{[] {
  const auto options = std::make_shared<SimulateOptions>();
  Command command{"simulate", "Survey the simulated nodes of a scenario, with no launcher or GPU",
                  options->settings.arguments(), [options] { return simulate_survey(*options); }};
  command.arguments.insert(
      command.arguments.begin(),
      {{"scenario", &options->scenario, "SCENARIO", "A TOML file of nodes and faults", true},
       {"-o,--output", &options->output, "FILE", "The HDF5 file to write", true}});
  return command;
}};

}  // namespace
}  // namespace linksurvey::cli
