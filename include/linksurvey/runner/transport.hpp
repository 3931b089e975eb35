#pragma once

#include <memory>
#include <optional>
#include <string>

namespace linksurvey::runner {

/// What the launcher's environment says, before MPI has started.
struct Launch {
  bool under_mpi = false;
  int rank = 0;
  /// Several tasks of a Slurm step that has no PMI, each of which would think itself alone.
  bool srun_without_mpi = false;
};

Launch detect_launch();

struct Message {
  int from = 0;
  std::string bytes;
};

/// MPI's lifetime, and point-to-point messages that never block. There are no collectives, because a
/// collective waits for ever on a dead rank. Without a launcher it is one rank, and MPI is never started.
class Transport {
 public:
  /// Ends the process with `failure_status` if MPI has not started within `limit_seconds`.
  Transport(const Launch& launch, double limit_seconds, int failure_status);
  ~Transport();

  int rank() const;
  int size() const;

  void send(int to, int topic, std::string bytes);
  std::optional<Message> poll(int topic);

  /// Ends the process with `status`: through MPI_Finalize if that returns within `limit_seconds`.
  [[noreturn]] void leave(int status, double limit_seconds);

  /// Ends every rank. For a job with a lost rank, where MPI_Finalize would hang.
  [[noreturn]] void abort_job(int status);

 private:
  struct Mpi;
  std::unique_ptr<Mpi> mpi_;
};

std::string mpi_library_version();

}  // namespace linksurvey::runner
