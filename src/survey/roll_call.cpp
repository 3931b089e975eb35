#include "roll_call.hpp"

#include <fmt/format.h>

#include "linksurvey/model/units.hpp"
#include "liveness.hpp"
#include "worker.hpp"

namespace linksurvey {
namespace {

template <class Message>
std::optional<Received<Message>> await_message(Postbox& postbox, double seconds) {
  for (WaitClock waited; waited.seconds() < seconds;) {
    if (auto message = receive<Message>(postbox)) return message;
    sleep_seconds(poll_interval(waited.seconds()));
  }
  return std::nullopt;
}

RollCall answer_ranks(Postbox& postbox, const RankTask& task, double patience_seconds) {
  std::map<int, Hello> hellos;
  while (std::ssize(hellos) < postbox.size()) {
    auto hello = await_message<Hello>(postbox, patience_seconds);
    if (!hello) break;
    hellos[hello->from] = std::move(hello->message);
  }
  RollCall roll{.all_answered = std::ssize(hellos) == postbox.size()};
  if (!roll.all_answered) {
    task.complain(fmt::format("{} of {} ranks did not answer and are left out",
                              postbox.size() - hellos.size(), postbox.size()));
  }

  std::map<std::string, std::vector<Member>> nodes;
  std::string objection;
  for (const auto& [rank, hello] : hellos) {
    if (nodes[hello.node].empty()) roll.leaders[rank] = hello.node;
    nodes[hello.node].push_back({rank, hello.process});
    if (objection.empty() && !hello.objection.empty())
      objection = rank == 0 ? hello.objection : hello.node + ": " + hello.objection;
  }
  if (!objection.empty()) task.complain(objection);
  const std::string& first = roll.leaders.begin()->second;
  const std::string& second = std::next(roll.leaders.begin(), nodes.size() > 1 ? 1 : 0)->second;
  for (const auto& [name, members] : nodes) {
    const Roster roster{members, static_cast<int>(nodes.size()), task.node.identity.run, task.output,
                        name == first ? second : first};
    for (const Member& member : members) post(postbox, member.rank, objection.empty() ? roster : Roster{});
  }
  return roll;
}

}  // namespace

std::optional<RollCall> call_roll(Postbox& postbox, const RankTask& task, double patience_seconds) {
  post(postbox, 0, Hello{task.node.identity.name, this_process(), task.objection});
  RollCall roll = postbox.rank() == 0 ? answer_ranks(postbox, task, patience_seconds) : RollCall{};
  auto roster = await_message<Roster>(postbox, 3 * patience_seconds);
  if (!roster) return std::nullopt;
  roll.roster = std::move(roster->message);
  return roll;
}

}  // namespace linksurvey
