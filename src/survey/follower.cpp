#include <fmt/format.h>

#include "linksurvey/measure/planner.hpp"
#include "linksurvey/model/error.hpp"
#include "linksurvey/model/units.hpp"
#include "linksurvey/store/part_file.hpp"
#include "roles.hpp"

namespace linksurvey {
namespace {

/// The leader cannot record its own end, so its deputy adds that to the node's part file.
void record_lost_leader(const Rank& rank, int leaders_gpu, Cause cause) {
  const char* what = cause == Cause::rank_died ? "died" : "stopped answering";
  rank.task.complain(
      fmt::format("{}: the rank of GPU {}, which led the node, {}", rank.identity.name, leaders_gpu, what));
  try {
    const std::filesystem::path path = part_path(rank.roll.roster.output, rank.identity);
    NodeResult result = read_part(path);
    if (result.node.ending != Ending::cut_off) return;
    drop_gpu(result.gpus.at(leaders_gpu), cause, fmt::format("its rank, which led the node, {}", what));
    PartWriter(path).save(result);
  } catch (const std::exception& error) {
    rank.task.complain(error.what());
  }
}

}  // namespace

std::optional<Release> follow_leader(const Rank& rank) {
  const Member& leader = rank.roll.roster.members.front();
  DeathWatch watch(leader.process);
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
    if (!died && !rank.heartbeat.is_silent(leader.rank)) continue;
    if (const auto seat = receive<LeaderSeat>(rank.postbox)) {
      record_lost_leader(rank, seat->message.gpu, died ? Cause::rank_died : Cause::timeout);
    }
    return std::nullopt;
  }
}

}  // namespace linksurvey
