#pragma once

#include "linksurvey/runner/job.hpp"
#include "liveness.hpp"
#include "worker.hpp"

namespace linksurvey::runner {

/// MPI_Finalize hangs if a rank is frozen. It takes under a second otherwise.
inline constexpr double finalize_seconds = 10;

/// Returns how many seconds a rank may give no sign of life: --timeout, but at least
/// `least_liveness_seconds`.
double liveness_timeout(const RankTask& task);

struct Handshake {
  NodeRanks node_ranks;
  /// On rank 0 only: each node's name by its leader's rank, and whether every rank answered.
  std::map<Rank, std::string> leaders;
  bool all_answered = true;
};

/// Groups the job's ranks by node, through rank 0. A rank that does not answer in time is left out.
/// Returns nothing if rank 0 itself does not answer.
std::optional<Handshake> handshake(Transport& transport, const RankTask& task, double timeout_seconds);

/// What every role works with, after the handshake.
struct RankContext {
  const RankTask& task;
  Transport& transport;
  Worker* worker;  ///< Null for the leader of the program's own ranks, which tests no GPU itself
  HeartbeatMonitor& heartbeat;
  const Handshake& peers;
  NodeRecord identity;
  double began = 0;  ///< When this node's survey began, in monotonic_seconds

  /// The path of that node's part file in this run.
  std::filesystem::path part_of(const std::string& node) const;

  /// Returns how long another node may give no sign of life before it counts as lost. With a --timeout of 60
  /// s, its part file may stay unchanged for 125 s.
  NodeTimeouts node_timeouts() const;
};

/// Returns the advice on how to recover a run from its part files, for a run that may end without its survey.
std::string merge_advice(const std::filesystem::path& part);

/// Tells the other ranks of this node that the job is over.
void release_members(const RankContext& context, const Release& release);

/// Removes this node's part file, and also its folder if that is then empty.
void remove_part(const RankContext& context);

/// Passes the leader's requests to a rank's worker, and the worker's replies back.
class LeaderService {
 public:
  LeaderService(Transport& transport, Worker& worker, Rank leader)
      : transport_(transport), worker_(worker), leader_(leader) {}

  /// Passes on at most one request and one reply, and waits for at most a few milliseconds. Call it in a
  /// loop. It returns the leader's release once that has come, and nothing until then.
  std::optional<Release> step();

 private:
  Transport& transport_;
  Worker& worker_;
  Rank leader_;
  double last_activity_ = monotonic_seconds();
};

/// Carries out the requests of the node's leader, and returns the release with which the leader ends the job.
/// If the leader dies or falls silent, its GPU is recorded as lost, and this rank waits for the other nodes.
/// Returns nothing once no other rank can be expected to end the job.
std::optional<Release> follow_leader(const RankContext& context);

/// Surveys this rank's node, saving as it goes, and reports to rank 0. An error during the survey is not
/// thrown, but becomes the node's result.
void lead_node(const RankContext& context);

/// Waits, on the leader of a node other than rank 0's, for the release with which rank 0 ends the job. If the
/// part file of rank 0's node stops changing, it logs that rank 0 is lost, and returns nothing.
std::optional<Release> await_release(const RankContext& context);

/// With no launcher: starts a process for each GPU, surveys the node with them, and exits with the verdict.
[[noreturn]] void run_on_own_ranks(const RankTask& task);

struct Gathered {
  int status = 0;             ///< The job's exit status
  bool parts_needed = false;  ///< Whether the part files must be kept for `linksurvey merge`
  bool ranks_alive = true;    ///< False if any rank of the job is lost
};

/// Rank 0 writes all nodes into the survey file and prints the verdict. For a node that does not report, it
/// takes what that node's part file holds. If every node refused the launch, or the file cannot be written,
/// it logs the reason instead, and the status is `exit_unusable`.
Gathered gather_reports(const RankContext& context);

}  // namespace linksurvey::runner
