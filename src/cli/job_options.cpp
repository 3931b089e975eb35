#include "job_commands.hpp"
#include "program.hpp"

namespace linksurvey::cli {

void add_job_commands(Program& program) {
  auto [command, options] =
      program.add("site", answer_job_script, "For the job scripts: decide from what Slurm and check printed");
  command
      .add_option("task", options.task,
                  "launch, gpus, plan, follow-up, progress, allocation, step-seconds, suspects or health")
      ->required();
  command.add_option("inputs", options.inputs, "The folder with what was printed")->required();
  command.add_option("--folder", options.folder, "The results folder");
  command.add_option("--nodes", options.nodes, "Only these nodes: a host list, or @FILE");
  command.add_option("--exclude", options.exclude, "Not these nodes");
  command.add_option("--partitions", options.partitions, "Only these partitions");
  command.add_option("--merge-partitions", options.merge_partitions, "Where to merge");
  command.add_option("--sbatch", options.sbatch_options, "An option that sbatch will get; may be repeated")
      ->allow_extra_args(false);
  command.add_option("--launcher", options.launcher, "srun or mpirun");
  command.add_option("--plugin", options.plugin, "The site's choice of srun's --mpi");
  command.add_option("--gpus", options.gpus, "GPUs on each node, instead of what Slurm says");
  command.add_option("--job-nodes", options.job_nodes, "Nodes in a job")->check(CLI::PositiveNumber);
  command.add_option("--parallel", options.parallel, "Nodes that a job repeats at a time")
      ->check(CLI::PositiveNumber);
  command.add_option("--timeout", options.timeout_seconds, "Seconds that a GPU may take to answer");
  command.add_option("--step-seconds", options.step_seconds, "The site's limit of a job step");
  command.add_flag("--again", options.again, "The nodes have been submitted, or repeated, before");
}

}  // namespace linksurvey::cli
