#include "linksurvey/site/slurm.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"
#include "slurm_text.hpp"

namespace linksurvey::site {
namespace {

/// Returns a command's error output as one line, without prefixes such as "sbatch: error: ". If it printed no
/// error, the line gives its exit status.
std::string complaint_of(const Finished& finished) {
  std::vector<std::string> lines = split(finished.errors, "\n");
  for (std::string& line : lines) {
    for (const std::string_view prefix : {"sbatch: ", "error: ", "Batch job submission failed: "}) {
      if (line.starts_with(prefix)) line.erase(0, prefix.size());
    }
  }
  if (lines.empty()) return fmt::format("it ended with status {}", finished.status.value_or(0));
  return fmt::format("{}", fmt::join(lines, "; "));
}

class SlurmCommands : public Slurm {
 public:
  SlurmCommands(Processes& processes, Clock& clock) : processes_(processes), clock_(clock) {}

  Cluster cluster() override {
    Cluster cluster{.nodes = parse_nodes(ask({"scontrol", "--all", "show", "nodes"})),
                    .partitions = parse_partitions(ask({"scontrol", "--all", "show", "partitions"})),
                    .reservations = parse_reservations(ask({"scontrol", "--all", "show", "reservations"}))};
    for (const Partition& partition : cluster.partitions) {
      if (cluster.topologies.contains(partition.topology)) continue;
      std::vector<std::string> words{"scontrol", "show", "topology"};
      if (!partition.topology.empty()) words.push_back(partition.topology);
      // On a cluster without a topology this prints only an error.
      cluster.topologies[partition.topology] = parse_topology(run(words).output);
    }
    return cluster;
  }

  Queue queue() override {
    return parse_queue(ask({"squeue", "--all", "--noheader", "--states=all",
                            fmt::format("--user={}", getuid()), fmt::format("--format={}", queue_format)}));
  }

  Allocation allocation(const std::string& job) override {
    return parse_allocation(ask({"scontrol", "--details", "show", "job", job}));
  }

  std::vector<std::string> mpi_plugins() override {
    // Slurm releases print this list in different formats, and some print it to standard error.
    const Finished listed = run({"srun", "--mpi=list"});
    return split(listed.output + "\n" + listed.errors, " \t\n,:");
  }

  Submitted submit(const BatchJob& job) override {
    const Finished finished = sbatch("--parsable", job);
    // It prints "ID" or "ID;CLUSTER", and a site's wrapper may print other lines first.
    const std::vector<std::string> lines = split(finished.output, "\n");
    if (finished.status != 0 || lines.empty()) return {.refusal = complaint_of(finished)};
    return {.id = lines.back().substr(0, lines.back().find(';'))};
  }

  bool could_place(const BatchJob& job) override { return sbatch("--test-only", job).status == 0; }

  void cancel_pending(const std::vector<std::string>& ids) override {
    if (ids.empty()) return;
    std::vector<std::string> words{"scancel", "--state=PENDING"};
    words.insert(words.end(), ids.begin(), ids.end());
    run(words);
  }

 private:
  /// Runs a Slurm command that ignores Ctrl-C. If sbatch were interrupted, it would be unknown whether the
  /// job was submitted.
  Finished run(const std::vector<std::string>& words, const Variables& variables = {}) {
    return run_command(processes_, clock_,
                       {.words = words, .variables = variables, .ignores_interrupt = true});
  }

  Finished sbatch(const char* mode, const BatchJob& job) {
    std::vector<std::string> words{"sbatch", mode};
    words.insert(words.end(), job.arguments.begin(), job.arguments.end());
    return run(words, job.variables);
  }

  /// Runs a Slurm query and returns its output, with times in seconds since 1970. Throws InputError if it
  /// fails.
  std::string ask(const std::vector<std::string>& words) {
    const Finished finished = run(words, {{"SLURM_TIME_FORMAT", "%s"}});
    if (finished.status != 0)
      throw InputError(fmt::format("Slurm's {} failed: {}", words.front(), complaint_of(finished)));
    return finished.output;
  }

  Processes& processes_;
  Clock& clock_;
};

}  // namespace

bool QueuedJob::has_ended() const {
  constexpr auto endings =
      std::to_array<std::string_view>({"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED",
                                       "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"});
  return std::ranges::count(endings, state) > 0;
}

const QueuedJob* find_job(const Queue& queue, const std::string& id) {
  const auto found = std::ranges::find(queue, id, &QueuedJob::id);
  return found == queue.end() ? nullptr : &*found;
}

std::unique_ptr<Slurm> slurm_by_commands(Processes& processes, Clock& clock) {
  return std::make_unique<SlurmCommands>(processes, clock);
}

}  // namespace linksurvey::site
