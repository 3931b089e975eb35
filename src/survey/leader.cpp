#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/model/error.hpp"
#include "linksurvey/model/units.hpp"
#include "linksurvey/store/part_file.hpp"
#include "rank_crew.hpp"
#include "roles.hpp"

namespace linksurvey {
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
      rank_.task.complain(rank_.identity.name + " goes on without a part file: " + error.what());
    }
  }

 private:
  const Rank& rank_;
  std::optional<PartWriter> writer_;
  bool given_up_ = false;
};

Collisions collisions_for(const Roster& roster) {
  if (is_own_rank()) return Collisions::allow;
  return roster.nodes == 1 ? Collisions::refuse : Collisions::refuse_if_gpus_hidden;
}

}  // namespace

void lead_node(const Rank& rank) {
  const Roster& roster = rank.roll.roster;
  PartKeeper part(rank);
  NodeTask task = rank.task.node;
  task.identity = rank.identity;
  task.collisions = collisions_for(roster);
  task.save = [&](const NodeResult& so_far) { part.save(so_far); };
  task.on_rank_died = [&](int gpu) {
    rank.task.complain(fmt::format("{}: the rank of GPU {} died; {}", rank.identity.name, gpu,
                                   merge_advice(rank.part_of(rank.identity.name))));
  };
  task.on_enlisted = [&](const std::vector<int>& member_of_gpu) {
    const auto own = std::ranges::find(member_of_gpu, 0);
    if (own == member_of_gpu.end() || roster.members.size() < 2) return;
    post(rank.postbox, roster.members[1].rank, LeaderSeat{static_cast<int>(own - member_of_gpu.begin())});
  };

  RankCrew crew(rank.postbox, rank.heartbeat, rank.worker, roster.members);
  Report report;
  try {
    report.result = survey_node(crew, rank.task.machine->inventory(), task);
  } catch (const std::exception& error) {
    // To exit here would have the launcher kill every other node.
    report.result = describe_node(task.identity, task.settings, {.node = task.identity});
    report.result.node.ending = Ending::refused;
    report.result.node.reason = error.what();
  }
  report.ranks_alive = crew.ranks_alive();
  post(rank.postbox, 0, report);
}

std::optional<Release> await_release(const Rank& rank) {
  PartWatch rank_zero(rank.part_of(rank.roll.roster.guardian), rank.node_patience());
  for (WaitClock waited; !rank_zero.is_silent(waited.seconds());) {
    rank.heartbeat.tick();
    if (const auto release = receive<Release>(rank.postbox)) return release->message;
    sleep_seconds(poll_interval(waited.seconds()));
  }
  rank.task.complain("rank 0 is lost; " + merge_advice(rank.part_of(rank.identity.name)));
  return std::nullopt;
}

}  // namespace linksurvey
