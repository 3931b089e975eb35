#include "linksurvey/runner/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "background.hpp"
#include "roles.hpp"
#include "watchdog.hpp"

namespace linksurvey::runner {
namespace {

/// MPI_Init takes some seconds in a large job.
constexpr double least_start_seconds = 20;
/// MPI_Finalize hangs if a rank is frozen. It takes under a second otherwise.
constexpr double finalize_seconds = 10;

/// The GPUs that the driver lists. A cold driver can be too slow for that, and then those on the bus.
std::size_t count_gpus(const RankTask& task, Worker& worker) {
  const double timeout = task.node.settings.timeout_seconds;
  if (const std::optional<NumberedReply> listed = worker.await(timeout)) {
    std::set<std::string> addresses;
    for (const measure::VisibleGpu& gpu : listed->reply.visibility.gpus) addresses.insert(gpu.pci);
    return addresses.size();
  }
  auto on_bus = in_background([&machine = *task.machine] { return machine.inventory().layout.gpus.size(); });
  return finishes_within(on_bus, least_liveness_seconds) ? on_bus.get() : 0;
}

std::vector<Rank> heartbeat_listeners(Rank rank, const std::vector<Member>& members) {
  if (rank != members.front().rank) return {members.front().rank};
  std::vector<Rank> listeners;
  for (const Member& member : std::span(members).subspan(1)) listeners.push_back(member.rank);
  return listeners;
}

void release_node(const RankContext& context, const Release& release) {
  if (!release.parts_needed) {
    const std::filesystem::path part = context.part_of(context.identity.name);
    std::error_code others_remain;
    std::filesystem::remove(part, others_remain);
    std::filesystem::remove(part.parent_path(), others_remain);
  }
  for (const Member& member : std::span(context.peers.node_ranks.members).subspan(1))
    post(context.transport, member.rank, release);
}

[[noreturn]] void finish_as_rank_zero(const RankContext& context) {
  const Gathered gathered = gather_reports(context);
  if (!gathered.ranks_alive) context.transport.abort_job(gathered.status);
  const Release release{gathered.parts_needed};
  for (const auto& [leader, name] : context.peers.leaders) {
    if (leader != rank_zero) post(context.transport, leader, release);
  }
  release_node(context, release);
  context.transport.leave(gathered.status, finalize_seconds);
}

[[noreturn]] void take_part(RankTask& task, Transport& transport, std::optional<Worker>& worker) {
  const double timeout = task.node.settings.timeout_seconds;
  const double liveness_timeout = std::max(timeout, least_liveness_seconds);
  if (transport.size() == 1 && task.launch.ranks > 1) {
    task.startup_error = fmt::format(
        "each of these {} ranks started alone: give srun the --mpi that {} needs, such as --mpi=pmix, or use "
        "that MPI's own mpirun",
        task.launch.ranks, mpi_library_version());
  }
  // The driver starts during the handshake. Not earlier: MPI_Init changes the environment that it reads.
  if (task.startup_error.empty()) {
    worker.emplace(*task.machine);
    worker->submit({0, ListGpus{}});
    // With no launcher, one GPU needs no MPI at all, and several need a rank each.
    if (const std::size_t gpus = task.launch.under_mpi ? 0 : count_gpus(task, *worker); gpus > 1)
      end_process(survey_on_own_ranks(task, static_cast<int>(gpus)));
  }
  catch_stop_signals();
  const std::optional<Handshake> peers = handshake(transport, task, liveness_timeout);
  if (!peers) {
    task.log_error(task.node.identity.name + ": rank 0 did not answer");
    transport.abort_job(exit_incomplete);
  }
  if (peers->node_ranks.members.empty()) transport.leave(exit_unusable, finalize_seconds);

  HeartbeatMonitor heartbeat(transport, heartbeat_listeners(transport.rank(), peers->node_ranks.members),
                             liveness_timeout);
  RankContext context{task, transport, *worker, heartbeat, *peers, task.node.identity, monotonic_seconds()};
  context.identity.run = peers->node_ranks.run;
  context.identity.mpi_version = mpi_library_version();

  const bool leads = transport.rank() == peers->node_ranks.members.front().rank;
  if (leads) lead_node(context);
  if (transport.rank() == rank_zero) finish_as_rank_zero(context);
  const std::optional<Release> release = leads ? await_release(context) : follow_leader(context);
  if (!release) transport.abort_job(exit_incomplete);
  if (leads) release_node(context, *release);
  // Only rank 0 has a verdict to give: a launcher kills the rest at the first status that is not 0.
  transport.leave(0, 2 * finalize_seconds);
}

}  // namespace

void run_rank(RankTask& task) {
  if (task.launch.under_mpi) widen_affinity();
  const double start_limit = std::max(2 * task.node.settings.timeout_seconds, least_start_seconds);
  const std::unique_ptr<Transport> transport =
      task.launch.under_mpi ? start_mpi(task.launch, start_limit) : std::make_unique<Transport>();
  std::optional<Worker> worker;
  try {
    take_part(task, *transport, worker);
  } catch (const std::exception& error) {
    // Caught here because destroying the worker would wait for its thread for ever.
    task.log_error(error.what());
    transport->abort_job(exit_unusable);
  }
}

}  // namespace linksurvey::runner
