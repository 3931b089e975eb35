
#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/check/verdict.hpp"
#include "linksurvey/output/summary.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "survey_task.hpp"

namespace linksurvey::cli {

int simulate_survey(const SurveyOptions& options) {
  ignore_closed_pipes();
  check_not_input(options.output, options.scenario, "the scenario");
  runner::NodeTask task = survey_task(options);
  task.standouts = [](const NodeResult& result) { return check::standout_rows(result, nullptr); };
  const sim::SimulatedCluster cluster(options.scenario);
  store::SurveyWriter writer(options.output, options.force);
  std::vector<results::RunMetrics> runs;
  for (const sim::SimulatedNode& node : cluster.nodes()) {
    task.identity.name = node.name;
    task.identity.partition = node.partition;
    const std::unique_ptr<measure::Machine> machine = cluster.machine(node.name, sim::SimMode::recorded);
    runner::LocalRankGroup ranks(*machine, node.gpus);
    NodeResult result = runner::survey_node(ranks, machine->inventory(), task);
    writer.append(result);
    writer.expect({node.name, node.partition});
    runs.push_back(results::run_metrics(std::move(result)));
  }
  writer.commit();
  print_text(output::summary_text(results::ResultSet(std::move(runs))));
  print_diagnostic("wrote the simulated survey " + options.output);
  return 0;
}

}  // namespace linksurvey::cli
