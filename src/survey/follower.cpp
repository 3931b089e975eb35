#include <fmt/format.h>

#include "linksurvey/measure/planner.hpp"
#include "linksurvey/model/units.hpp"
#include "linksurvey/store/part_file.hpp"
#include "roles.hpp"

namespace linksurvey {
namespace {

/// The leader cannot record its own end, so its deputy adds that to the node's part file.
void record_lost_leader(const Rank& rank, Cause cause) {
  const auto seat = receive<LeaderSeat>(rank.postbox);
  if (!seat) return;
  const char* what = cause == Cause::rank_died ? "died" : "stopped answering";
  try {
    const std::filesystem::path path = rank.part_of(rank.identity.name);
    NodeResult result = read_part(path);
    if (result.node.ending != Ending::cut_off) return;
    drop_gpu(result.gpus.at(seat->message.gpu), cause, fmt::format("its rank, which led the node, {}", what));
    // As a new file, so that a frozen leader cannot write over it when the launcher wakes it to end it.
    const std::filesystem::path successor = path.string() + ".tmp";
    PartWriter(successor).save(result);
    std::filesystem::rename(successor, path);
    rank.task.complain(fmt::format("{}: the rank of GPU {}, which led the node, {}; {}", rank.identity.name,
                                   seat->message.gpu, what, merge_advice(path)));
  } catch (const std::exception& error) {
    rank.task.complain(fmt::format("{}: its first rank {}; {}", rank.identity.name, what, error.what()));
  }
}

/// A rank whose leader is lost. Its exit would end the whole step, so it stays while other nodes may work.
struct Orphanhood {
  PartWatch guardian;
  WaitClock clock;

  bool is_over(bool lost_rank_zero) {
    // Once the job is told to stop, only rank 0 is worth waiting for, and the deputy's record.
    constexpr double recording_seconds = 1;
    const double waited = clock.seconds();
    return guardian.is_silent(waited) || (lost_rank_zero && stop_requested() && waited > recording_seconds);
  }
};

}  // namespace

std::optional<Release> follow_leader(const Rank& rank) {
  const Roster& roster = rank.roll.roster;
  const Member& leader = roster.members.front();
  DeathWatch watch(leader.process);
  std::optional<Orphanhood> orphan;
  for (double last_activity = monotonic_seconds();;) {
    rank.heartbeat.tick();
    if (auto request = receive<NumberedRequest>(rank.postbox)) {
      rank.worker.submit(std::move(request->message));
      last_activity = monotonic_seconds();
    } else if (const auto release = receive<Release>(rank.postbox)) {
      return release->message;
    }
    if (const auto reply = rank.worker.await(poll_interval(monotonic_seconds() - last_activity))) {
      post(rank.postbox, leader.rank, *reply);
      last_activity = monotonic_seconds();
    }

    const bool died = watch.died_by_itself();
    if (!died && !rank.heartbeat.is_silent(leader.rank)) {
      orphan.reset();
    } else if (!orphan) {
      record_lost_leader(rank, died ? Cause::rank_died : Cause::timeout);
      orphan = Orphanhood{PartWatch(rank.part_of(roster.guardian), rank.node_patience()), {}};
    } else if (orphan->is_over(leader.rank == 0)) {
      return std::nullopt;
    }
  }
}

}  // namespace linksurvey
