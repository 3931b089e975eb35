#include "linksurvey/runner/job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/error.hpp"
#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// MPI_Init takes some seconds in a large job.
constexpr double least_start_seconds = 20;

/// The message for a launcher that started several ranks without MPI to connect them.
std::string lone_ranks_error(int ranks) {
  const std::string library = mpi_library_version();
  if (library.empty()) {
    return fmt::format(
        "each of these {} ranks started alone, and no MPI library was found: load an MPI module, or "
        "start one task for the node, which needs no MPI",
        ranks);
  }
  return fmt::format(
      "each of these {} ranks started alone: give srun the --mpi that {} needs, such as --mpi=pmix, or use "
      "that MPI's own mpirun",
      ranks, library);
}

/// Returns the ranks to which `rank` sends heartbeats. The leader, which is the first of `members`, sends
/// them to the other ranks of its node, and those send theirs only to the leader.
std::vector<Rank> heartbeat_listeners(Rank rank, const std::vector<Member>& members) {
  if (rank != members.front().rank) return {members.front().rank};
  std::vector<Rank> listeners;
  for (const Member& member : std::span(members).subspan(1)) listeners.push_back(member.rank);
  return listeners;
}

/// Removes the node's part file unless that is still needed, and passes the release on to the node's other
/// ranks. Only a leader calls this.
void release_node(const RankContext& context, const Release& release) {
  if (!release.parts_needed) remove_part(context);
  release_members(context, release);
}

/// Writes the survey, tells the other nodes that the job is over, and exits with the verdict.
[[noreturn]] void finish_as_rank_zero(const RankContext& context) {
  const Gathered gathered = gather_reports(context);
  // An orderly exit would wait for the lost rank, so all ranks are killed instead. This does not return.
  if (!gathered.ranks_alive) context.transport.abort_job(gathered.status);
  const Release release{gathered.parts_needed};
  for (const auto& [leader, name] : context.peers.leaders) {
    if (leader != rank_zero) post(context.transport, leader, release);
  }
  release_node(context, release);
  context.transport.leave(gathered.status, finalize_seconds);
}

/// Runs one rank under MPI, from the handshake to its exit. The lowest rank of each node surveys that node,
/// and the other ranks serve it. Rank 0 then writes the survey and ends the job. `worker` is empty at first,
/// and is created here.
[[noreturn]] void take_part(RankTask& task, Transport& transport, std::optional<Worker>& worker) {
  // The launcher may have started several ranks that MPI did not connect, so that each is a job of size 1.
  const bool started_alone = transport.size() == 1 && task.launch.ranks > 1;
  if (started_alone) task.startup_error = lone_ranks_error(task.launch.ranks);
  // Listing the GPUs starts the driver, which is slow, so the worker does that during the handshake. It must
  // not start earlier, because the driver reads environment variables and MPI_Init changes them.
  if (task.startup_error.empty()) {
    worker.emplace(*task.machine);
    worker->submit({startup_request_number, ListGpus{}});
  }
  catch_stop_signals();
  const std::optional<Handshake> peers = handshake(transport, task, liveness_timeout(task));
  if (!peers) {
    task.log_error(task.node.identity.name + ": rank 0 did not answer");
    transport.abort_job(exit_incomplete);
  }
  const bool job_cannot_start = peers->node_ranks.members.empty();  // Rank 0 has said why.
  if (job_cannot_start) transport.leave(exit_unusable, finalize_seconds);

  HeartbeatMonitor heartbeat(transport, heartbeat_listeners(transport.rank(), peers->node_ranks.members),
                             liveness_timeout(task));
  // The worker exists here, because a rank with a start-up error has made the whole job leave above.
  RankContext context{task, transport, &*worker, heartbeat, *peers, task.node.identity, monotonic_seconds()};
  context.identity.run = peers->node_ranks.run;
  context.identity.mpi_version = transport.mpi_version();

  const bool leads = transport.rank() == peers->node_ranks.members.front().rank;
  if (leads) lead_node(context);
  if (transport.rank() == rank_zero) finish_as_rank_zero(context);  // This does not return.
  // A leader has done its work, and only waits now. The other ranks do all their work in `follow_leader`.
  const std::optional<Release> release = leads ? await_release(context) : follow_leader(context);
  if (!release) transport.abort_job(exit_incomplete);  // The rank that should end the job is lost.
  if (leads) release_node(context, *release);
  // Only rank 0 exits with the verdict, because a launcher kills all ranks as soon as one exits with an
  // error. The other ranks wait twice as long as rank 0, so that it is the first to give up.
  transport.leave(/*status=*/0, 2 * finalize_seconds);
}

}  // namespace

void run_rank(RankTask& task) {
  widen_affinity();
  if (!task.launch.under_mpi) {
    // srun may have started several tasks, with no MPI to connect them.
    const bool started_alone = task.launch.ranks > 1;
    if (started_alone) throw InputError(lone_ranks_error(task.launch.ranks));
    run_on_own_ranks(task);  // This does not return.
  }
  const double start_limit = std::max(2 * task.node.settings.timeout_seconds, least_start_seconds);
  const std::unique_ptr<Transport> transport = start_mpi(task.launch, start_limit);
  std::optional<Worker> worker;
  try {
    take_part(task, *transport, worker);
  } catch (const std::exception& error) {
    // The error is caught while `worker` still exists, because its thread never ends and goes on using it.
    task.log_error(error.what());
    transport->abort_job(exit_unusable);
  }
}

}  // namespace linksurvey::runner
