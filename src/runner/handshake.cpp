#include <fmt/format.h>

#include "roles.hpp"

namespace linksurvey::runner {
namespace {

/// Waits up to `seconds` for a message of this type from any rank. Returns nothing if none comes.
template <class Payload>
std::optional<Received<Payload>> await_message(Transport& transport, double seconds) {
  for (WaitClock waited; waited.seconds() < seconds;) {
    if (auto message = receive<Payload>(transport)) return message;
    sleep_seconds(poll_interval(waited.seconds()));
  }
  return std::nullopt;
}

/// Returns an error if two different hosts were given the same --node-name, and otherwise empty text. A
/// launcher gives every rank the same arguments, so that option would turn all hosts into a single node.
std::string shared_name_error(const std::map<Rank, Hello>& hellos) {
  std::map<std::string, std::string> host_of_node;
  for (const auto& [rank, hello] : hellos) {
    // `renamed_host` is a rank's real host name, and is empty unless that rank was given --node-name.
    if (hello.renamed_host.empty()) continue;
    host_of_node.try_emplace(hello.node, hello.renamed_host);
    const std::string& host = host_of_node.at(hello.node);  // The first host that was given this name
    if (host != hello.renamed_host) {
      return fmt::format(
          "--node-name {} was given to both {} and {}: leave it out, or give each host a name of its own",
          hello.node, host, hello.renamed_host);
    }
  }
  return "";
}

/// Returns the first reason why the job cannot start, or empty text if it can. An error from any rank but 0
/// begins with the name of that rank's node.
std::string first_startup_error(const std::map<Rank, Hello>& hellos) {
  if (std::string error = shared_name_error(hellos); !error.empty()) return error;
  for (const auto& [rank, hello] : hellos) {
    if (hello.startup_error.empty()) continue;
    return rank == rank_zero ? hello.startup_error : hello.node + ": " + hello.startup_error;
  }
  return "";
}

/// Collects the ranks' hellos until all have come, or until no further one has come for `timeout_seconds`.
std::map<Rank, Hello> collect_hellos(Transport& transport, double timeout_seconds) {
  std::map<Rank, Hello> hellos;
  while (std::ssize(hellos) < transport.size()) {
    auto hello = await_message<Hello>(transport, timeout_seconds);
    if (!hello) break;
    hellos[hello->from] = std::move(hello->message);
  }
  return hellos;
}

/// Returns the node whose part file tells `node` that the job is still alive. That is rank 0's node. Rank 0's
/// node itself watches the next one, if there is another.
std::string node_watched_by(const std::string& node, const std::map<Rank, std::string>& leaders) {
  const std::string& node_of_rank_zero = leaders.begin()->second;
  const bool watches_next = node == node_of_rank_zero && leaders.size() > 1;
  return watches_next ? std::next(leaders.begin())->second : node_of_rank_zero;
}

/// Does rank 0's side of the handshake. It collects the hellos, and tells each rank which ranks share its
/// node, or that the job cannot start. Returns the nodes' leaders and whether all ranks answered, with
/// `node_ranks` still empty.
Handshake answer_ranks(Transport& transport, const RankTask& task, double timeout_seconds) {
  const std::map<Rank, Hello> hellos = collect_hellos(transport, timeout_seconds);
  Handshake peers{.all_answered = std::ssize(hellos) == transport.size()};
  if (!peers.all_answered) {
    task.log_error(fmt::format("{} of {} ranks did not answer and are left out",
                               transport.size() - hellos.size(), transport.size()));
  }
  const std::string startup_error = first_startup_error(hellos);
  if (!startup_error.empty()) task.log_error(startup_error);

  std::map<std::string, std::vector<Member>> nodes;
  for (const auto& [rank, hello] : hellos) {
    if (nodes[hello.node].empty()) peers.leaders[rank] = hello.node;  // A node's lowest rank leads it.
    nodes[hello.node].push_back({rank, hello.process});
  }
  for (const auto& [name, members] : nodes) {
    const NodeRanks node_ranks{.members = members,
                               .nodes = static_cast<int>(nodes.size()),
                               .run = task.node.identity.run,
                               .output = task.output,
                               .watched_node = node_watched_by(name, peers.leaders)};
    // An answer without members tells a rank that the job cannot start.
    for (const Member& member : members)
      post(transport, member.rank, startup_error.empty() ? node_ranks : NodeRanks{});
  }
  return peers;
}

}  // namespace

std::optional<Handshake> handshake(Transport& transport, const RankTask& task, double timeout_seconds) {
  // Rank 0 also sends a hello to itself, and gets its own answer like any other rank.
  post(transport, rank_zero,
       Hello{.node = task.node.identity.name,
             .process = this_process(),
             .startup_error = task.startup_error,
             .renamed_host = task.renamed_host});
  Handshake peers =
      transport.rank() == rank_zero ? answer_ranks(transport, task, timeout_seconds) : Handshake{};
  // This wait is longer, because rank 0 answers only after it has itself waited for the ranks that are late.
  auto node_ranks = await_message<NodeRanks>(transport, 3 * timeout_seconds);
  if (!node_ranks) return std::nullopt;
  peers.node_ranks = std::move(node_ranks->message);
  return peers;
}

}  // namespace linksurvey::runner
