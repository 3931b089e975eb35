#include <fmt/format.h>

#include <algorithm>

#include "dry_run.hpp"
#include "linksurvey/cluster/process.hpp"
#include "linksurvey/cuda/local_machine.hpp"
#include "linksurvey/model/error.hpp"
#include "linksurvey/model/text.hpp"
#include "linksurvey/model/units.hpp"
#include "linksurvey/simulated/cluster.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/survey/job.hpp"
#include "progress_printer.hpp"
#include "read_fleet.hpp"
#include "settings_options.hpp"
#include "summary.hpp"
#include "verdict_text.hpp"

namespace linksurvey {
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
const SimulatedNode& simulated_node_of(const SimulatedCluster& cluster, int rank) {
  const std::vector<SimulatedNode>& nodes = cluster.nodes();
  const auto named = std::ranges::find(nodes, environment("SLURMD_NODENAME"), &SimulatedNode::name);
  if (named != nodes.end()) return *named;
  for (const SimulatedNode& node : nodes) {
    if (rank < node.gpus) return node;
    rank -= node.gpus;
  }
  return nodes.back();
}

void read_node_options(const RunOptions& options, NodeTask& node) {
  node = options.settings.node_task();
  node.identity.name = node_name();
  node.identity.partition = environment("SLURM_JOB_PARTITION");
  node.identity.job = environment("SLURM_JOB_ID");
  node.settings.share_gpu = options.share_gpu;
  if (options.timeout.empty()) return;
  const double timeout = parse_seconds(options.timeout);
  if (timeout < 0.1) throw InputError("--timeout must be at least 0.1 s");
  node.settings.timeout_seconds = timeout;
}

void choose_machine(const RunOptions& options, std::optional<SimulatedCluster>& cluster, RankTask& task) {
  if (options.scenario.empty()) {
    task.machine = local_machine();
    return;
  }
  cluster.emplace(options.scenario);
  const SimulatedNode& node = simulated_node_of(*cluster, task.launch.rank);
  task.node.identity.name = node.name;
  if (task.node.identity.partition.empty()) task.node.identity.partition = node.partition;
  task.machine = cluster->machine(node.name, Enactment::live);
}

int conclude_run(const std::filesystem::path& file, const Criteria* criteria) {
  Summary summary;
  const FleetDigest fleet = read_fleet({file.string()}, [&](const NodeResult& node) { summary.add(node); });
  const Verdict verdict = judge_fleet(fleet, criteria);
  fmt::print("{}{}", summary.text(), verdict_text(verdict, criteria));
  return verdict_exit_status(verdict);
}

std::shared_ptr<const Criteria> criteria_of_run(const RunOptions& options) {
  if (options.criteria.empty()) return nullptr;
  auto criteria = std::make_shared<const Criteria>(read_criteria(options.criteria));
  criteria->require_fit(!options.scenario.empty());
  return criteria;
}

void prepare_rank_zero(const RunOptions& options, ProgressPrinter& progress, RankTask& task) {
  task.output =
      options.output.empty() ? fmt::format("linksurvey-{}.h5", task.node.identity.run) : options.output;
  task.replace_output = options.settings.force;
  check_output_path(task.output, task.replace_output);
  task.node.on_step = [&progress](const Plan& plan, std::size_t step) { progress.show(plan, step); };
  task.conclude = [&progress, criteria = criteria_of_run(options)](const std::filesystem::path& file) {
    progress.clear();
    print_diagnostic("wrote " + file.string());
    return conclude_run(file, criteria.get());
  };
}

int run_survey(const RunOptions& options) {
  std::optional<SimulatedCluster> cluster;
  std::optional<ProgressPrinter> progress;
  RankTask task{
      .launch = detect_launch(), .unusable_status = exit_unusable, .incomplete_status = exit_incomplete};
  task.complain = [&progress](std::string_view message) {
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
    task.objection = error.what();
  }
  run_rank(task);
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
}  // namespace linksurvey
