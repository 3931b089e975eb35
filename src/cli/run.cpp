#include <fmt/format.h>

#include <algorithm>

#include "dry_run.hpp"
#include "linksurvey/backend/cuda/local_machine.hpp"
#include "linksurvey/backend/sim/cluster.hpp"
#include "linksurvey/output/progress_printer.hpp"
#include "linksurvey/output/summary.hpp"
#include "linksurvey/output/verdict_text.hpp"
#include "linksurvey/runner/job.hpp"
#include "linksurvey/runner/process.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"
#include "read_fleet.hpp"
#include "settings_options.hpp"

namespace linksurvey::cli {
namespace {

struct RunOptions {
  std::string output;
  std::string criteria;
  std::string scenario;
  std::string timeout;
  bool share_gpu = false;
  bool dry_run = false;
  SettingsOptions settings;
};

/// The node that Slurm names, or else the one that this rank falls on when ranks fill them in order.
const sim::SimulatedNode& simulated_node_of(const sim::SimulatedCluster& cluster, int rank) {
  const std::vector<sim::SimulatedNode>& nodes = cluster.nodes();
  const auto named = std::ranges::find(nodes, environment("SLURMD_NODENAME"), &sim::SimulatedNode::name);
  if (named != nodes.end()) return *named;
  for (const sim::SimulatedNode& node : nodes) {
    if (rank < node.gpus) return node;
    rank -= node.gpus;
  }
  return nodes.back();
}

void read_node_options(const RunOptions& options, runner::NodeTask& node) {
  node = options.settings.node_task();
  node.identity.name = runner::node_name();
  node.identity.partition = environment("SLURM_JOB_PARTITION");
  node.identity.job = environment("SLURM_JOB_ID");
  node.settings.share_gpu = options.share_gpu;
  if (options.timeout.empty()) return;
  const double timeout = parse_seconds(options.timeout);
  if (timeout < 0.1) throw InputError("--timeout must be at least 0.1 s");
  node.settings.timeout_seconds = timeout;
}

void choose_machine(const RunOptions& options, std::optional<sim::SimulatedCluster>& cluster,
                    runner::RankTask& task) {
  if (options.scenario.empty()) {
    task.machine = cuda::local_machine();
    return;
  }
  cluster.emplace(options.scenario);
  const sim::SimulatedNode& node = simulated_node_of(*cluster, task.launch.rank);
  task.node.identity.name = node.name;
  if (task.node.identity.partition.empty()) task.node.identity.partition = node.partition;
  task.machine = cluster->machine(node.name, sim::SimMode::live);
}

int conclude_run(const std::filesystem::path& file, const check::Criteria* criteria) {
  output::Summary summary;
  const results::ResultSet fleet =
      read_fleet({file.string()}, [&](const NodeResult& node) { summary.add(node); });
  const check::Verdict verdict = check::judge_fleet(fleet, criteria);
  fmt::print("{}{}", summary.text(), output::verdict_text(verdict, criteria));
  return verdict_exit_status(verdict);
}

std::shared_ptr<const check::Criteria> criteria_of_run(const RunOptions& options) {
  if (options.criteria.empty()) return nullptr;
  auto criteria = std::make_shared<const check::Criteria>(check::read_criteria(options.criteria));
  criteria->require_fit(!options.scenario.empty());
  return criteria;
}

void prepare_rank_zero(const RunOptions& options, output::ProgressPrinter& progress, runner::RankTask& task) {
  task.output =
      options.output.empty() ? fmt::format("linksurvey-{}.h5", task.node.identity.run) : options.output;
  task.replace_output = options.settings.force;
  check_output_path(task.output, task.replace_output);
  task.node.on_step = [&progress](const measure::Plan& plan, std::size_t step) { progress.show(plan, step); };
  task.conclude = [&progress, criteria = criteria_of_run(options)](const std::filesystem::path& file) {
    progress.clear();
    print_diagnostic("wrote " + file.string());
    return conclude_run(file, criteria.get());
  };
}

int run_survey(const RunOptions& options) {
  std::optional<sim::SimulatedCluster> cluster;
  std::optional<output::ProgressPrinter> progress;
  runner::RankTask task{.launch = runner::detect_launch(),
                        .unusable_status = exit_unusable,
                        .incomplete_status = exit_incomplete};
  task.log_error = [&progress](std::string_view message) {
    if (progress) progress->clear();
    print_diagnostic(message);
  };
  const bool starts_no_mpi = options.dry_run || task.launch.srun_without_mpi;
  if (starts_no_mpi && task.launch.rank != 0) return 0;
  try {
    read_node_options(options, task.node);
    choose_machine(options, cluster, task);
    if (options.dry_run) {
      criteria_of_run(options);
      fmt::print("{}", dry_run_text(*task.machine, task.node));
      return 0;
    }
    if (task.launch.srun_without_mpi)
      throw InputError("srun started these tasks without MPI: add --mpi=pmix, or use mpirun");
    if (task.launch.rank == 0) prepare_rank_zero(options, progress.emplace(task.node.identity.name), task);
  } catch (const InputError& error) {
    // The other ranks are on their way into MPI_Init, and would wait there for this one.
    if (starts_no_mpi) throw;
    task.startup_error = error.what();
  }
  runner::run_rank(task);
}

const Registration run_registration{[] {
  const auto options = std::make_shared<RunOptions>();
  Command command{"run", "Survey the GPUs of this node, or of every node of an MPI job",
                  options->settings.arguments(), [options] { return run_survey(*options); }};
  command.arguments.insert(
      command.arguments.begin(),
      {"-o,--output", &options->output, "FILE", "The HDF5 file to write; by default named after the time"});
  command.arguments.insert(
      command.arguments.end(),
      {{"--criteria", &options->criteria, "FILE", "Judge against these criteria too"},
       {"--simulate", &options->scenario, "SCENARIO",
        "Use this scenario's simulated GPUs instead of real ones"},
       {"--share-gpu", &options->share_gpu, "", "Let several ranks use one GPU, each counting as a GPU"},
       {"--timeout", &options->timeout, "SECONDS", "The deadline of each step; 60 by default"},
       {"--dry-run", &options->dry_run, "", "Print the plan, its duration and its pinned memory, and stop"}});
  return command;
}};

}  // namespace
}  // namespace linksurvey::cli
