#include <fmt/format.h>

#include "roles.hpp"

namespace linksurvey::runner {
namespace {

template <class Payload>
std::optional<Received<Payload>> await_message(Transport& transport, double seconds) {
  for (WaitClock waited; waited.seconds() < seconds;) {
    if (auto message = receive<Payload>(transport)) return message;
    sleep_seconds(poll_interval(waited.seconds()));
  }
  return std::nullopt;
}

/// A launcher gives every rank the same arguments, so one --node-name would make one node of all its hosts.
std::string shared_name_error(const std::map<Rank, Hello>& hellos) {
  std::map<std::string, std::string> host_of_node;
  for (const auto& [rank, hello] : hellos) {
    const std::string& host = host_of_node.try_emplace(hello.node, hello.renamed_host).first->second;
    if (host != hello.renamed_host && !host.empty() && !hello.renamed_host.empty()) {
      return fmt::format(
          "--node-name {} was given to both {} and {}: leave it out, or give each host a name of its own",
          hello.node, host, hello.renamed_host);
    }
  }
  return "";
}

Handshake answer_ranks(Transport& transport, const RankTask& task, double timeout_seconds) {
  std::map<Rank, Hello> hellos;
  while (std::ssize(hellos) < transport.size()) {
    auto hello = await_message<Hello>(transport, timeout_seconds);
    if (!hello) break;
    hellos[hello->from] = std::move(hello->message);
  }
  Handshake peers{.all_answered = std::ssize(hellos) == transport.size()};
  if (!peers.all_answered) {
    task.log_error(fmt::format("{} of {} ranks did not answer and are left out",
                               transport.size() - hellos.size(), transport.size()));
  }

  std::map<std::string, std::vector<Member>> nodes;
  std::string startup_error = shared_name_error(hellos);
  for (const auto& [rank, hello] : hellos) {
    if (nodes[hello.node].empty()) peers.leaders[rank] = hello.node;
    nodes[hello.node].push_back({rank, hello.process});
    if (startup_error.empty() && !hello.startup_error.empty())
      startup_error = rank == rank_zero ? hello.startup_error : hello.node + ": " + hello.startup_error;
  }
  if (!startup_error.empty()) task.log_error(startup_error);
  const std::string& first = peers.leaders.begin()->second;
  const std::string& second = std::next(peers.leaders.begin(), nodes.size() > 1 ? 1 : 0)->second;
  for (const auto& [name, members] : nodes) {
    const NodeRanks node_ranks{members, static_cast<int>(nodes.size()), task.node.identity.run, task.output,
                               name == first ? second : first};
    for (const Member& member : members)
      post(transport, member.rank, startup_error.empty() ? node_ranks : NodeRanks{});
  }
  return peers;
}

}  // namespace

std::optional<Handshake> handshake(Transport& transport, const RankTask& task, double timeout_seconds) {
  post(transport, rank_zero,
       Hello{task.node.identity.name, this_process(), task.startup_error, task.renamed_host});
  Handshake peers =
      transport.rank() == rank_zero ? answer_ranks(transport, task, timeout_seconds) : Handshake{};
  auto node_ranks = await_message<NodeRanks>(transport, 3 * timeout_seconds);
  if (!node_ranks) return std::nullopt;
  peers.node_ranks = std::move(node_ranks->message);
  return peers;
}

}  // namespace linksurvey::runner
