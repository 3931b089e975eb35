#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "linksurvey/site/cluster.hpp"
#include "linksurvey/site/process.hpp"

namespace linksurvey::site {

/// One of the user's jobs. Slurm forgets a job some minutes after its end.
struct QueuedJob {
  std::string id;
  std::string state;
  std::string reason;
  std::int64_t minutes = 0;  ///< Its time limit, or 0 if it has none
  std::string comment;

  bool is_pending() const { return state == "PENDING"; }
  bool has_ended() const;
};

using Queue = std::vector<QueuedJob>;

/// Returns null if the queue has no job with this id.
const QueuedJob* find_job(const Queue& queue, const std::string& id);

struct BatchJob {
  std::vector<std::string> arguments;  ///< Of sbatch: its options, the script, and the script's arguments
  Variables variables;
};

/// The answer of sbatch: either the id of the job, or the reason why it was refused.
struct Submitted {
  std::string id;
  std::string refusal;
};

struct AllocatedNode {
  std::string name;
  int gpus = 0;
};

/// A running job. An exclusive job has every GPU of its nodes, however many it asked for.
struct Allocation {
  std::string state;
  bool preempted = false;
  std::vector<AllocatedNode> nodes;
};

/// The controller's interface to Slurm. The queries throw InputError if Slurm does not answer.
class Slurm {
 public:
  virtual ~Slurm() = default;

  virtual Cluster cluster() = 0;
  virtual Queue queue() = 0;
  virtual Allocation allocation(const std::string& job) = 0;
  /// The words that `srun --mpi=list` prints. They include the names of the MPI plugins.
  virtual std::vector<std::string> mpi_plugins() = 0;

  virtual Submitted submit(const BatchJob& job) = 0;
  /// Asks whether the job fits on its nodes, with `sbatch --test-only`. That does not check most limits.
  virtual bool could_place(const BatchJob& job) = 0;
  /// Cancels those of the jobs that have not started.
  virtual void cancel_pending(const std::vector<std::string>& ids) = 0;
};

/// The real Slurm, through the commands on PATH.
std::unique_ptr<Slurm> slurm_by_commands(Processes& processes, Clock& clock);

}  // namespace linksurvey::site
