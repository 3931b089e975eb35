#include <fmt/format.h>

#include <algorithm>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/backend/cuda/local_machine.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/output/progress_printer.hpp"
#include "linksurvey/output/summary.hpp"
#include "linksurvey/output/verdict_output.hpp"
#include "linksurvey/runner/job.hpp"
#include "linksurvey/runner/process.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/text.hpp"
#include "survey_task.hpp"

namespace linksurvey::cli {
namespace {

/// A survey stores this many bytes of a job's id.
constexpr std::size_t max_job_bytes = 64;

/// Returns the scenario's node that this rank simulates. That is the node called `name`, if there is one.
/// Otherwise the ranks fill the nodes in order: with 4 GPUs in each, ranks 0-3 get the first node and ranks
/// 4-7 the second. Any ranks that are left over get the last node.
const sim::SimulatedNode& simulated_node_of(const sim::SimulatedCluster& cluster, const std::string& name,
                                            int rank) {
  const std::vector<sim::SimulatedNode>& nodes = cluster.nodes();
  const auto named = std::ranges::find(nodes, name, &sim::SimulatedNode::name);
  if (named != nodes.end()) return *named;
  for (const sim::SimulatedNode& node : nodes) {
    if (rank < node.gpus) return node;
    rank -= node.gpus;
  }
  return nodes.back();
}

/// The option if it was given, and otherwise the first of these variables that is set.
std::string option_or_variable(const std::string& option, std::initializer_list<const char*> variables) {
  if (!option.empty()) return option;
  for (const char* variable : variables) {
    if (std::string value = environment(variable); !value.empty()) return value;
  }
  return "";
}

/// Throws InputError if the option's value is too long to store, or has a character that cannot be printed.
void check_name(std::string_view option, const std::string& name, std::size_t max_bytes) {
  if (name.size() > max_bytes)
    throw InputError(fmt::format("{} is over the limit of {} bytes", option, max_bytes));
  if (printable(name) != name)
    throw InputError(fmt::format("{} '{}' holds a character that cannot be printed", option, name));
}

/// Checks the options, and fills in what the task measures and the node's name, partition and job.
void read_node_options(const RunOptions& options, runner::RankTask& task) {
  check_name("--job", options.job, max_job_bytes);
  check_name("--partition", options.partition, max_name_bytes);
  check_name("--node-name", options.node_name, max_name_bytes);
  if (options.node_name.find_first_of(",[] ") != std::string::npos) {
    throw InputError(fmt::format(
        "--node-name '{}' must be the name of one node, with no comma, bracket or blank", options.node_name));
  }
  task.node = survey_task(options);
  NodeRecord& identity = task.node.identity;
  identity.name = options.node_name.empty() ? runner::node_name() : options.node_name;
  if (!options.node_name.empty()) task.renamed_host = runner::short_host_name();
  identity.partition = option_or_variable(options.partition, {"SLURM_JOB_PARTITION"});
  // A repeat that belongs to an earlier job names it in LINKSURVEY_JOB.
  identity.job = option_or_variable(options.job, {"LINKSURVEY_JOB", "SLURM_JOB_ID"});
}

/// Gives the task the real GPUs, or under --simulate a node of the scenario. A simulated node also gives the
/// task its name unless --node-name was given, and its partition if the task has none. The scenario is loaded
/// into `cluster`, which the caller keeps for as long as the task runs.
void choose_machine(const RunOptions& options, std::optional<sim::SimulatedCluster>& cluster,
                    runner::RankTask& task) {
  if (options.scenario.empty()) {
    // CUDA starts faster with only the work queues that the run needs. But that limit is an environment
    // variable, so it is not set under --beside, whose command would inherit it.
    if (options.settings.beside_command.empty())
      cuda::limit_work_queues(measure::work_queues(options.settings));
    task.machine = cuda::local_machine();
    return;
  }
  cluster.emplace(options.scenario);
  const std::string name = option_or_variable(options.node_name, {"SLURMD_NODENAME"});
  const sim::SimulatedNode& node = simulated_node_of(*cluster, name, static_cast<int>(task.launch.rank));
  if (options.node_name.empty()) task.node.identity.name = node.name;
  if (task.node.identity.partition.empty()) task.node.identity.partition = node.partition;
  task.machine = cluster->machine(node.name, sim::SimMode::live);
}

/// Reads back the survey that the run wrote, prints its summary and verdict, and returns the exit status.
int conclude_run(const std::filesystem::path& file, const check::Criteria* criteria) {
  const results::ResultSet fleet = results::read_results({file.string()});
  const diagnose::Verdict verdict = diagnose::judge_fleet(fleet, criteria);
  print_text(output::summary_text(fleet, verdict));
  print_findings(output::verdict_text(verdict, criteria));
  return status_after_output(exit_status(verdict));
}

/// Reads the file of --criteria, or returns null if that option was not given. Throws InputError if the
/// criteria cannot be used for this run.
std::shared_ptr<const check::Criteria> criteria_of_run(const RunOptions& options) {
  if (options.criteria.empty()) return nullptr;
  auto criteria = std::make_shared<const check::Criteria>(check::read_criteria(options.criteria));
  // Criteria that were made from simulated nodes are refused for real ones.
  const bool nodes_are_simulated = !options.scenario.empty();
  criteria->require_fit(nodes_are_simulated);
  return criteria;
}

/// Returns the criteria that this rank uses, or null. Only rank 0 judges, so only it must be able to read the
/// file. Other ranks use it if they can see it, to choose which rates to measure again.
std::shared_ptr<const check::Criteria> criteria_of_rank(const RunOptions& options,
                                                        const runner::RankTask& task) {
  std::error_code absent;
  const bool reads_criteria =
      task.launch.rank == runner::rank_zero || std::filesystem::is_regular_file(options.criteria, absent);
  return reads_criteria ? criteria_of_run(options) : nullptr;
}

/// Gives the task the work that only rank 0 does: to write the output file, to show the progress, to say what
/// the survey could not see on this node, and to print the verdict. Throws InputError if the output file
/// cannot be used.
void prepare_rank_zero(const RunOptions& options, const std::shared_ptr<const check::Criteria>& criteria,
                       output::ProgressPrinter& progress, runner::RankTask& task) {
  task.output =
      options.output.empty() ? fmt::format("linksurvey-{}.h5", task.node.identity.run) : options.output;
  task.replace_output = options.force;
  check_output_path(task.output, task.replace_output);
  check_not_input(task.output, options.scenario, "the scenario");
  task.node.on_step = [&progress](const measure::Plan& plan, std::size_t step) { progress.show(plan, step); };
  task.on_surveyed = [&options, &progress](const Layout& layout, const NodeResult& node) {
    if (node.node.ending == Ending::refused) return;
    progress.clear();
    for (const std::string& note : unseen_on_node(options, layout, node))
      print_diagnostic(fmt::format("not seen on {}: {}", node.node.name, note));
  };
  task.conclude = [&progress, criteria](const std::filesystem::path& file) {
    progress.clear();
    print_diagnostic("wrote " + file.string());
    return conclude_run(file, criteria.get());
  };
}

}  // namespace

int refuse_run(const std::string& cause) {
  runner::RankTask task{.launch = runner::detect_launch(), .log_error = print_diagnostic};
  if (!task.launch.under_mpi) throw InputError(cause);
  // The other ranks may be on their way into MPI_Init, and would wait there for this one.
  task.node.identity.name = runner::node_name();
  task.startup_error = cause;
  runner::run_rank(task);
}

int run_survey(const RunOptions& options) {
  ignore_closed_pipes();
  std::optional<sim::SimulatedCluster> cluster;
  std::optional<output::ProgressPrinter> progress;
  runner::RankTask task{.launch = runner::detect_launch()};
  task.log_error = [&progress](std::string_view message) {
    if (progress) progress->clear();
    print_diagnostic(message);
  };
  // Under a launcher, only rank 0 prints the plan.
  if (options.dry_run && task.launch.rank != runner::rank_zero) return 0;
  try {
    if (options.json && !options.dry_run)
      throw InputError("--json needs --dry-run: for the verdict, use 'linksurvey check --json'");
    read_node_options(options, task);
    choose_machine(options, cluster, task);
    if (options.dry_run) {
      criteria_of_run(options);  // Throws if a real run could not use the criteria
      fmt::print("{}", dry_run_text(*task.machine, task.node, options));
      return 0;
    }
    check_not_input(options.output, options.criteria, "the criteria file");
    const auto criteria = criteria_of_rank(options, task);
    enable_remeasuring(task.node, criteria);
    if (task.launch.rank == runner::rank_zero) {
      progress.emplace(task.node.identity.name);
      prepare_rank_zero(options, criteria, *progress, task);
    }
  } catch (const InputError& error) {
    if (options.dry_run) throw;  // No other rank waits for this one, so none needs to be told
    return refuse_run(error.what());
  }
  // This never returns: it ends the process with the run's exit status.
  runner::run_rank(task);
}

}  // namespace linksurvey::cli
