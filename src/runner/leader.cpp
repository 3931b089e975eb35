#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/store/part_file.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/units.hpp"
#include "mpi_rank_group.hpp"
#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// Saves to the node's part file. Losing that is no reason to lose the run, which also goes over MPI.
class PartKeeper {
 public:
  explicit PartKeeper(const Rank& rank) : rank_(rank) {}

  void save(const NodeResult& so_far) {
    if (given_up_) return;
    try {
      if (!writer_) writer_.emplace(rank_.part_of(rank_.identity.name));
      writer_->save(so_far);
    } catch (const InputError& error) {
      given_up_ = true;
      rank_.task.log_error(rank_.identity.name + " goes on without a part file: " + error.what());
    }
  }

 private:
  const Rank& rank_;
  std::optional<store::PartWriter> writer_;
  bool given_up_ = false;
};

Collisions collisions_for(const NodeRanks& node_ranks) {
  if (is_own_rank()) return Collisions::allow;
  return node_ranks.nodes == 1 ? Collisions::refuse : Collisions::refuse_if_gpus_hidden;
}

}  // namespace

void lead_node(const Rank& rank) {
  const NodeRanks& node_ranks = rank.peers.node_ranks;
  PartKeeper part(rank);
  NodeTask task = rank.task.node;
  task.identity = rank.identity;
  task.collisions = collisions_for(node_ranks);
  task.save = [&](const NodeResult& so_far) { part.save(so_far); };
  task.on_rank_died = [&](GpuPosition gpu) {
    rank.task.log_error(fmt::format("{}: the rank of GPU {} died; {}", rank.identity.name, gpu,
                                    merge_advice(rank.part_of(rank.identity.name))));
  };
  task.on_assigned = [&](const std::vector<int>& member_of_gpu) {
    const auto own = std::ranges::find(member_of_gpu, 0);
    if (own == member_of_gpu.end() || node_ranks.members.size() < 2) return;
    post(rank.transport, node_ranks.members[1].rank,
         LeaderGpu{static_cast<GpuPosition>(own - member_of_gpu.begin())});
  };

  MpiRankGroup ranks(rank.transport, rank.heartbeat, rank.worker, node_ranks.members);
  Report report;
  try {
    report.result = survey_node(ranks, rank.task.machine->inventory(), task);
  } catch (const std::exception& error) {
    // To exit here would have the launcher kill every other node.
    report.result = describe_node(task.identity, task.settings, {.node = task.identity});
    report.result.node.ending = Ending::refused;
    report.result.node.reason = error.what();
  }
  report.ranks_alive = ranks.ranks_alive();
  post(rank.transport, 0, report);
}

std::optional<Release> await_release(const Rank& rank) {
  PartWatch rank_zero(rank.part_of(rank.peers.node_ranks.watched_node), rank.node_timeouts());
  for (WaitClock waited; !rank_zero.is_silent(waited.seconds());) {
    rank.heartbeat.tick();
    if (const auto release = receive<Release>(rank.transport)) return release->message;
    sleep_seconds(poll_interval(waited.seconds()));
  }
  rank.task.log_error("rank 0 is lost; " + merge_advice(rank.part_of(rank.identity.name)));
  return std::nullopt;
}

}  // namespace linksurvey::runner
