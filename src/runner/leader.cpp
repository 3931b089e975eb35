#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/store/part_file.hpp"
#include "linksurvey/support/error.hpp"
#include "remote_rank_group.hpp"
#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// Saves to the node's part file. Losing that is no reason to lose the run, which also goes over MPI.
class PartSaver {
 public:
  explicit PartSaver(const RankContext& context) : context_(context) {}

  void save(const NodeResult& so_far) {
    if (given_up_) return;
    try {
      if (!writer_) writer_.emplace(context_.part_of(context_.identity.name));
      writer_->save(so_far);
    } catch (const InputError& error) {
      given_up_ = true;
      context_.task.log_error(context_.identity.name + " goes on without a part file: " + error.what());
    }
  }

 private:
  const RankContext& context_;
  std::optional<store::PartWriter> writer_;
  bool given_up_ = false;
};

Collisions collisions_for(const NodeRanks& node_ranks) {
  if (is_own_rank()) return Collisions::allow;
  return node_ranks.nodes == 1 ? Collisions::refuse : Collisions::refuse_if_gpus_hidden;
}

}  // namespace

void lead_node(const RankContext& context) {
  const NodeRanks& node_ranks = context.peers.node_ranks;
  PartSaver part(context);
  NodeTask task = context.task.node;
  task.identity = context.identity;
  task.collisions = collisions_for(node_ranks);
  std::optional<NodeResult> saved;
  task.save = [&](const NodeResult& so_far) { part.save(saved.emplace(so_far)); };
  task.on_rank_died = [&](GpuPosition gpu) {
    context.task.log_error(fmt::format("{}: the rank of GPU {} died; {}", context.identity.name, gpu,
                                       merge_advice(context.part_of(context.identity.name))));
  };
  task.on_assigned = [&](const std::vector<int>& member_of_gpu) {
    const auto own = std::ranges::find(member_of_gpu, 0);
    if (own == member_of_gpu.end() || node_ranks.members.size() < 2) return;
    post(context.transport, node_ranks.members[1].rank,
         LeaderGpu{static_cast<GpuPosition>(own - member_of_gpu.begin())});
  };

  RemoteRankGroup ranks(context.transport, context.heartbeat, context.worker, node_ranks.members);
  Report report;
  try {
    report.result = survey_node(ranks, context.task.machine->inventory(), task);
  } catch (const std::exception& error) {
    // To exit here would have the launcher kill every other node.
    report.result = saved.value_or(describe_node(task.identity, task.settings, {.node = task.identity}));
    report.result.node.ending = saved ? Ending::cut_off : Ending::refused;
    report.result.node.reason = error.what();
    if (saved) {
      part.save(report.result);
      context.task.log_error(context.identity.name + ": " + error.what());
    }
  }
  report.ranks_alive = ranks.ranks_alive();
  post(context.transport, rank_zero, report);
}

std::optional<Release> await_release(const RankContext& context) {
  PartWatch first_node(context.part_of(context.peers.node_ranks.watched_node), context.node_timeouts());
  for (WaitClock waited; !first_node.is_silent(waited.seconds());) {
    context.heartbeat.tick();
    if (const auto release = receive<Release>(context.transport)) return release->message;
    sleep_seconds(poll_interval(waited.seconds()));
  }
  context.task.log_error("rank 0 is lost; " + merge_advice(context.part_of(context.identity.name)));
  return std::nullopt;
}

}  // namespace linksurvey::runner
