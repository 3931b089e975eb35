#include "linksurvey/survey/job.hpp"

#include <algorithm>
#include <set>

#include "linksurvey/model/units.hpp"
#include "roles.hpp"

namespace linksurvey {
namespace {

/// However short the steps' deadline, a busy node gets this long to show that it is alive.
constexpr double least_patience_seconds = 5;
constexpr double least_start_seconds = 20;
constexpr double finalize_seconds = 10;

/// With no launcher, one GPU needs no MPI at all, and several need a rank each.
void start_own_ranks_if_needed(Worker& worker, double allowed_seconds) {
  const std::optional<NumberedReply> listed = worker.await(allowed_seconds);
  if (!listed) return;
  std::set<std::string> addresses;
  for (const VisibleGpu& gpu : listed->reply.visibility.gpus) addresses.insert(gpu.pci);
  if (addresses.size() > 1) restart_under_mpirun(static_cast<int>(addresses.size()));
}

std::vector<int> heartbeat_listeners(int rank, const std::vector<Member>& members) {
  if (rank != members.front().rank) return {members.front().rank};
  std::vector<int> listeners;
  for (const Member& member : std::span(members).subspan(1)) listeners.push_back(member.rank);
  return listeners;
}

void release_node(const Rank& rank, const Release& release) {
  if (!release.parts_needed) {
    const std::filesystem::path part = rank.part_of(rank.identity.name);
    std::error_code others_remain;
    std::filesystem::remove(part, others_remain);
    std::filesystem::remove(part.parent_path(), others_remain);
  }
  for (const Member& member : std::span(rank.roll.roster.members).subspan(1))
    post(rank.postbox, member.rank, release);
}

[[noreturn]] void finish_as_rank_zero(const Rank& rank) {
  const Gathered gathered = gather_reports(rank);
  if (!gathered.ranks_alive) rank.postbox.abort_job(gathered.status);
  const Release release{gathered.parts_needed};
  for (const auto& [leader, name] : rank.roll.leaders) {
    if (leader != 0) post(rank.postbox, leader, release);
  }
  release_node(rank, release);
  rank.postbox.leave(gathered.status, finalize_seconds);
}

[[noreturn]] void take_part(RankTask& task, Postbox& postbox, std::optional<Worker>& worker) {
  const double timeout = task.node.settings.timeout_seconds;
  const double patience = std::max(timeout, least_patience_seconds);
  // The driver starts while the roll is called. Not earlier: MPI_Init changes the environment that it reads.
  if (task.objection.empty()) {
    worker.emplace(*task.machine);
    worker->submit({0, ListGpus{}});
    if (!task.launch.under_mpi) start_own_ranks_if_needed(*worker, timeout);
  }
  catch_stop_signals();
  const std::optional<RollCall> roll = call_roll(postbox, task, patience);
  if (!roll) {
    task.complain(task.node.identity.name + ": rank 0 did not answer");
    postbox.abort_job(task.incomplete_status);
  }
  // Only rank 0 has a status to give: a launcher kills the rest at the first that is not 0.
  const bool is_first = postbox.rank() == 0;
  if (roll->roster.members.empty()) postbox.leave(is_first ? task.unusable_status : 0, finalize_seconds);

  Heartbeat heartbeat(postbox, heartbeat_listeners(postbox.rank(), roll->roster.members), patience);
  Rank rank{task, postbox, *worker, heartbeat, *roll, task.node.identity, monotonic_seconds()};
  rank.identity.run = roll->roster.run;
  rank.identity.mpi_version = mpi_library_version();

  const bool leads = postbox.rank() == roll->roster.members.front().rank;
  if (leads) lead_node(rank);
  if (is_first) finish_as_rank_zero(rank);
  const std::optional<Release> release = leads ? await_release(rank) : follow_leader(rank);
  if (!release) postbox.abort_job(task.incomplete_status);
  if (leads) release_node(rank, *release);
  postbox.leave(0, 2 * finalize_seconds);
}

}  // namespace

void run_rank(RankTask& task) {
  if (task.launch.under_mpi) widen_affinity();
  const double start_limit = std::max(2 * task.node.settings.timeout_seconds, least_start_seconds);
  Postbox postbox(task.launch, start_limit, task.incomplete_status);
  std::optional<Worker> worker;
  try {
    take_part(task, postbox, worker);
  } catch (const std::exception& error) {
    // Caught here because destroying the worker would wait for its thread for ever.
    task.complain(error.what());
    postbox.abort_job(task.unusable_status);
  }
}

}  // namespace linksurvey
