#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "linksurvey/runner/device_server.hpp"
#include "linksurvey/runner/process.hpp"
#include "linksurvey/runner/transport.hpp"

// The messages between ranks. The lowest rank of each node leads it, and rank 0 also gathers.

namespace linksurvey::runner {

/// Every rank sends this to rank 0 at the start.
struct Hello {
  std::string node;
  ProcessId process;
  std::string startup_error;
  std::string renamed_host;
};

struct Member {
  Rank rank = rank_zero;
  ProcessId process;
};

/// Rank 0's answer. No members means that the job cannot start.
struct NodeRanks {
  std::vector<Member> members;  ///< Of the receiver's node, its leader first
  int nodes = 0;
  std::string run;
  std::string output;
  /// If this node's leader is lost, its other ranks wait while the watched node is alive. That is rank 0's
  /// node, and for rank 0's own node it is the second one.
  std::string watched_node;
};

/// Within a node: says that the sender is alive, and whether it has been told to stop.
struct Heartbeat {
  bool stop = false;
};

/// A leader sends this to the node's second rank, which records that GPU as lost if the leader dies.
struct LeaderGpu {
  GpuPosition gpu{};
};

/// The number of the ListGpus that a rank gives its own worker at start-up. The leader's numbers begin at 1,
/// so `RemoteRankGroup::ask` never takes the reply for an answer to one of its requests.
inline constexpr std::uint32_t startup_request_number = 0;

/// A reply carries the number of its request, so that the leader can tell a late reply from a current one.
struct NumberedRequest {
  std::uint32_t number = 0;
  Request request;
};

struct NumberedReply {
  std::uint32_t number = 0;
  Reply reply;
};

/// A leader sends this to rank 0 when its node is done.
struct Report {
  NodeResult result;
  bool ranks_alive = true;  ///< False if any rank of the node has died or fallen silent
};

/// Says that the job is over. Rank 0 sends it to the leaders, and they pass it on to their members.
struct Release {
  bool parts_needed = false;  ///< Whether the leaders must keep their part files for `linksurvey merge`
};

template <class Payload>
struct Received {
  Rank from = rank_zero;
  Payload message;
};

/// A message's topic is its place in this list.
using AnyPayload =
    std::variant<Hello, NodeRanks, Heartbeat, LeaderGpu, NumberedRequest, NumberedReply, Report, Release>;

/// Encodes the message and sends it on the topic of its type. It does not wait for the receiver.
void post(Transport& transport, Rank to, const AnyPayload& payload);
AnyPayload decode_payload(std::string bytes);

/// Takes the next message of this type, or returns nothing at once if none has arrived.
template <class Payload>
std::optional<Received<Payload>> receive(Transport& transport) {
  static const int topic = AnyPayload(Payload{}).index();  // The place of this type in AnyPayload
  std::optional<Message> message = transport.poll(topic);
  if (!message) return std::nullopt;
  return Received<Payload>{message->from, std::get<Payload>(decode_payload(std::move(message->bytes)))};
}

}  // namespace linksurvey::runner
