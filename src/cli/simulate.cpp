#include <ranges>
#include <set>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/diagnose/verdict.hpp"
#include "linksurvey/output/summary.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/host_match.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "survey_task.hpp"

namespace linksurvey::cli {
namespace {

/// Returns the scenario's nodes that --node names, or all of them if `hostlist` is empty. Throws InputError
/// for a name that the scenario does not have.
std::vector<sim::SimulatedNode> chosen_nodes(const sim::SimulatedCluster& cluster,
                                             const std::string& hostlist) {
  std::vector<sim::SimulatedNode> nodes = cluster.nodes();
  if (hostlist.empty()) return nodes;
  const auto known = std::views::transform(nodes, &sim::SimulatedNode::name);
  const std::vector<std::string> listed =
      match_hosts(read_hostlist_argument(hostlist, print_diagnostic), {known.begin(), known.end()});
  std::set<std::string> wanted(listed.begin(), listed.end());
  std::erase_if(nodes, [&](const sim::SimulatedNode& node) { return !wanted.contains(node.name); });
  // After this loop, `wanted` holds only the names that the scenario does not have.
  for (const sim::SimulatedNode& node : nodes) wanted.erase(node.name);
  if (!wanted.empty())
    throw InputError("--node: the scenario has no node " + fold_hostlist({wanted.begin(), wanted.end()}));
  return nodes;
}

}  // namespace

int simulate_survey(const SimulateOptions& options) {
  ignore_closed_pipes();
  check_not_input(options.output, options.scenario, "the scenario");
  check_not_hostlist_file(options.output, options.nodes);
  runner::NodeTask task = survey_task(options);
  enable_remeasuring(task, /*criteria=*/nullptr);
  const sim::SimulatedCluster cluster(options.scenario);
  store::SurveyWriter writer(options.output, options.force);
  std::vector<results::RunMetrics> runs;
  for (const sim::SimulatedNode& node : chosen_nodes(cluster, options.nodes)) {
    task.identity.name = node.name;
    task.identity.partition = node.partition;
    const std::unique_ptr<measure::Machine> machine = cluster.machine(node.name, sim::SimMode::recorded);
    runner::LocalRankGroup ranks(*machine, node.gpus);
    NodeResult result = runner::survey_node(ranks, machine->inventory(), task);
    writer.append(result);
    writer.expect({.name = node.name, .partition = node.partition});
    runs.push_back(results::run_metrics(std::move(result)));
  }
  writer.commit();
  const results::ResultSet fleet(std::move(runs));
  print_text(output::summary_text(fleet, diagnose::judge_fleet(fleet, /*criteria=*/nullptr)));
  print_diagnostic("wrote the simulated survey " + options.output);
  return 0;
}

}  // namespace linksurvey::cli
