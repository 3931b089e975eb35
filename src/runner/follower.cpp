#include <fmt/format.h>

#include "linksurvey/measure/planner.hpp"
#include "linksurvey/store/part_file.hpp"
#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// Marks the GPU of a dead or silent leader as lost in the node's part file, and tells the user. The leader
/// cannot do that itself. All remaining ranks of the node call this, but only the second rank acts, and only
/// once.
void record_lost_leader(const RankContext& context, Cause cause) {
  // The leader sent its GPU's position once, and only to the second rank. So all other calls return here.
  const auto leader_gpu = receive<LeaderGpu>(context.transport);
  if (!leader_gpu) return;
  const char* what = cause == Cause::rank_died ? "died" : "stopped answering";
  try {
    const std::filesystem::path path = context.part_of(context.identity.name);
    NodeResult result = store::read_part(path);
    if (result.node.ending != Ending::cut_off) return;  // The leader had already recorded how the run ended.
    measure::drop_gpu(result.gpus.at(leader_gpu->message.gpu), cause,
                      fmt::format("its rank, which led the node, {}", what));
    // A new file replaces the old one, which a frozen leader still has open and may write to when it wakes.
    const std::filesystem::path successor = path.string() + ".tmp";
    store::PartWriter(successor).save(result);
    std::filesystem::rename(successor, path);
    context.task.log_error(fmt::format("{}: the rank of GPU {}, which led the node, {}; {}",
                                       context.identity.name, leader_gpu->message.gpu, what,
                                       merge_advice(path)));
  } catch (const std::exception& error) {
    context.task.log_error(
        fmt::format("{}: its first rank {}; {}", context.identity.name, what, error.what()));
  }
}

/// The state of a rank whose leader is lost. Its exit would end the whole job step, so it waits for as long
/// as other nodes may still be measuring.
struct LeaderLost {
  PartWatch watched_node;  ///< Follows `NodeRanks::watched_node`. While that is alive, the job goes on
  WaitClock clock;         ///< Counts from the loss of the leader

  /// Whether this rank should stop waiting, and end the job. It should once the watched node is silent too,
  /// or soon after a stop signal if the lost leader was rank 0.
  bool should_give_up(bool leader_was_rank_zero) {
    // If the job has been told to stop and rank 0 is lost, nobody will write the survey. The ranks then wait
    // only long enough for the second rank to record the loss.
    constexpr double recording_seconds = 1;
    const double waited = clock.seconds();
    return watched_node.is_silent(waited) ||
           (leader_was_rank_zero && stop_requested() && waited > recording_seconds);
  }
};

}  // namespace

std::optional<Release> LeaderService::step() {
  if (auto request = receive<NumberedRequest>(transport_)) {
    worker_.submit(std::move(request->message));
    last_activity_ = monotonic_seconds();
  } else if (const auto release = receive<Release>(transport_)) {
    return release->message;
  }
  const double seconds = poll_interval(monotonic_seconds() - last_activity_);
  // An idle rank waits for its leader, and a busy one for its worker.
  if (worker_.is_idle()) {
    transport_.wait(seconds);
  } else if (const auto reply = worker_.await(seconds)) {
    post(transport_, leader_, *reply);
    last_activity_ = monotonic_seconds();
  }
  return std::nullopt;
}

std::optional<Release> follow_leader(const RankContext& context) {
  const NodeRanks& node_ranks = context.peers.node_ranks;
  const Member& leader = node_ranks.members.front();
  DeathWatch watch(leader.process, monotonic_seconds);
  std::optional<LeaderLost> leader_lost;
  LeaderService service(context.transport, *context.worker, leader.rank);
  while (true) {
    context.heartbeat.tick();
    if (const std::optional<Release> release = service.step()) return release;

    const bool died = watch.died_by_itself();
    const bool leader_is_alive = !died && !context.heartbeat.is_silent(leader.rank);
    if (leader_is_alive) {
      leader_lost.reset();  // A leader that was only frozen may have woken again.
    } else if (!leader_lost) {
      // The loss is new, so record it and begin to watch whether the rest of the job is alive.
      record_lost_leader(context, died ? Cause::rank_died : Cause::timeout);
      leader_lost = LeaderLost{PartWatch(context.part_of(node_ranks.watched_node), context.node_timeouts()),
                               WaitClock()};
    } else if (leader_lost->should_give_up(/*leader_was_rank_zero=*/leader.rank == rank_zero)) {
      return std::nullopt;
    }
  }
}

}  // namespace linksurvey::runner
