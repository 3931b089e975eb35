#include <fmt/format.h>

#include "linksurvey/measure/planner.hpp"
#include "linksurvey/store/part_file.hpp"
#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// The leader cannot record its own end, so the node's second rank adds that to the node's part file.
void record_lost_leader(const RankContext& context, Cause cause) {
  // Only the second rank has been told the leader's GPU, so the other ranks return here.
  const auto assigned = receive<LeaderGpu>(context.transport);
  if (!assigned) return;
  const char* what = cause == Cause::rank_died ? "died" : "stopped answering";
  try {
    const std::filesystem::path path = context.part_of(context.identity.name);
    NodeResult result = store::read_part(path);
    if (result.node.ending != Ending::cut_off) return;  // The leader had already recorded how the run ended.
    measure::drop_gpu(result.gpus.at(assigned->message.gpu), cause,
                      fmt::format("its rank, which led the node, {}", what));
    // A new file replaces the old one, which a frozen leader still has open and may write to when it wakes.
    const std::filesystem::path successor = path.string() + ".tmp";
    store::PartWriter(successor).save(result);
    std::filesystem::rename(successor, path);
    context.task.log_error(fmt::format("{}: the rank of GPU {}, which led the node, {}; {}",
                                       context.identity.name, assigned->message.gpu, what,
                                       merge_advice(path)));
  } catch (const std::exception& error) {
    context.task.log_error(
        fmt::format("{}: its first rank {}; {}", context.identity.name, what, error.what()));
  }
}

/// The state of a rank whose leader is lost. Its exit would end the whole job step, so it waits for as long
/// as other nodes may still be measuring.
struct LeaderLost {
  PartWatch watched_node;
  WaitClock clock;

  /// Whether this rank should stop waiting, and end the job.
  bool is_over(bool lost_rank_zero) {
    // If the job has been told to stop and rank 0 is lost, nobody will write the survey. The ranks then wait
    // only long enough for the second rank to record the loss.
    constexpr double recording_seconds = 1;
    const double waited = clock.seconds();
    return watched_node.is_silent(waited) ||
           (lost_rank_zero && stop_requested() && waited > recording_seconds);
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
    if (!died && !context.heartbeat.is_silent(leader.rank)) {
      leader_lost.reset();  // A leader that was only frozen may have woken again.
    } else if (!leader_lost) {
      record_lost_leader(context, died ? Cause::rank_died : Cause::timeout);
      leader_lost = LeaderLost{PartWatch(context.part_of(node_ranks.watched_node), context.node_timeouts()),
                               WaitClock()};
    } else if (leader_lost->is_over(leader.rank == rank_zero)) {
      return std::nullopt;
    }
  }
}

}  // namespace linksurvey::runner
