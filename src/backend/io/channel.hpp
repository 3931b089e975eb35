#pragma once

#include <optional>
#include <string>
#include <vector>

#include "linksurvey/measure/round.hpp"

// What a node's leader and a helper process say to each other. The leader sends one Assignment, and then two
// Orders for each timed round: one that begins the load, and one with its window. The helper answers each
// message with a Report, and ends after the first that has a problem.

namespace linksurvey::io {

/// The name of a helper process. It differs from the program's name, so that `pkill linksurvey` leaves the
/// helper alive to clean up.
inline constexpr const char* helper_name = "survey-load";
/// The descriptor of a helper's socket to its leader.
inline constexpr int leader_socket = 3;

/// Tells a new helper which load it is to make.
struct Assignment {
  measure::Maker maker = measure::Maker::command;
  std::string target;  ///< The RDMA device, the scratch folder or the shell command
  int port = 0;        ///< Of the RDMA device
  int readers = 0;     ///< Reads of the scratch file that are under way at once
};

struct Window {
  double opens_at = 0;  ///< In monotonic_seconds
  double seconds = 0;
};

/// An order without a window tells the helper to begin its load. An order with a window tells it to go on
/// until that window has closed, and then to report.
using Order = std::optional<Window>;

struct Report {
  std::string problem;  ///< Empty if all went well
  std::vector<measure::Timeline> timelines;
};

/// Whole messages over a stream socket, which it owns. Whether a call blocks depends on the socket.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// Sends the message. It reports no error: a message to a process that has gone is dropped.
  template <class Message>
  void send(const Message& message);

  /// Returns the next whole message, or nothing if the other side has gone without sending one. In a helper,
  /// the call waits for one of those two. In the leader it never waits, so it also returns nothing if no
  /// whole message has arrived yet. `is_closed` tells the cases apart.
  template <class Message>
  std::optional<Message> receive();

  /// Tells the other side that no more messages will come.
  void hang_up() const;
  /// Whether `receive` has found that the other side is gone.
  bool is_closed() const { return is_closed_; }

 private:
  bool read_until(std::size_t bytes);

  int socket_;
  bool is_closed_ = false;
  std::string unparsed_;
};

}  // namespace linksurvey::io
