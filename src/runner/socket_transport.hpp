#pragma once

#include <functional>
#include <map>
#include <string>

#include "linksurvey/runner/process.hpp"
#include "linksurvey/runner/transport.hpp"

namespace linksurvey::runner {

/// The transport of one node without a launcher. Rank 0 forks the other ranks and shares a socket pair with
/// each. They have no link to each other, since on one node every message is to or from rank 0. The kernel
/// kills them when rank 0 ends, however it ends.
class SocketTransport final : public Transport {
 public:
  /// Rank 0, with no other rank yet.
  SocketTransport() = default;
  SocketTransport(const SocketTransport&) = delete;
  SocketTransport& operator=(const SocketTransport&) = delete;

  /// Forks the next rank, which runs `body` with a transport of its own and then ends. Call it from the main
  /// thread, while no other thread is at work, and never after this process has started CUDA.
  ProcessId start_rank(const std::function<void(Transport&)>& body);

  void wait(double seconds) override;

 private:
  /// A stream to another rank. On it, each message follows a header with its topic and length.
  struct Link {
    int socket = -1;  ///< -1 once the other end has closed
    int pid = 0;      ///< Of a child process, and otherwise 0
    std::string unsent;
    std::size_t sent_bytes = 0;  ///< How much of `unsent` has gone
    std::string unparsed;        ///< Received bytes that do not yet make a whole message
  };

  /// The transport of a forked rank, whose only link is to rank 0.
  SocketTransport(Rank rank, int socket_to_rank_zero);

  void send_to_other(Rank to, int topic, std::string&& bytes) override;
  void receive_from_others(int topic) override;
  void finalize(int status) override;
  void abort_others(int status) override;

  static void write_what_fits(Link& link);
  static void read_what_came(Link& link);
  void deliver_whole_messages(Rank from, Link& link);
  void await_children();

  std::map<Rank, Link> links_;
};

}  // namespace linksurvey::runner
