#include "socket_transport.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <vector>

#include "watchdog.hpp"

namespace linksurvey::runner {
namespace {

struct Header {
  std::int64_t topic = 0;
  std::uint64_t length = 0;
};

[[noreturn]] void throw_start_error() {
  throw std::system_error(errno, std::generic_category(), "cannot start a process for each GPU");
}

/// Has the kernel kill this process when its parent ends.
void die_with_parent(pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) end_process(exit_incomplete);  // The parent died before prctl took effect.
}

}  // namespace

SocketTransport::SocketTransport(Rank rank, int socket_to_rank_zero) {
  rank_ = rank;
  size_ = static_cast<int>(rank) + 1;  // A child knows only of the ranks that were started up to itself.
  links_[rank_zero].socket = socket_to_rank_zero;
}

ProcessId SocketTransport::start_rank(const std::function<void(Transport&)>& body) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_start_error();
  const auto [own_end, childs_end] = ends;
  const Rank rank{size_};
  const ProcessId parent = this_process();
  std::fflush(nullptr);  // Or the child would print again what is still buffered
  const pid_t child = fork();
  if (child < 0) throw_start_error();
  if (child == 0) {
    die_with_parent(parent.pid);
    close(own_end);
    for (const auto& [sibling, link] : links_) close(link.socket);
    SocketTransport transport(rank, childs_end);
    // An exception must not unwind into the frames that were copied from the parent.
    try {
      body(transport);
    } catch (const std::exception& error) {
      std::fprintf(stderr, "linksurvey: rank %d: %s\n", static_cast<int>(rank), error.what());
      end_process(exit_unusable);
    }
    end_process(0);
  }
  close(childs_end);
  links_[rank] = {.socket = own_end, .pid = child};
  ++size_;
  return {child, parent.pid_space};
}

void SocketTransport::send_to_other(Rank to, int topic, std::string&& bytes) {
  Link& link = links_.at(to);
  if (link.socket < 0) return;  // Messages to a dead rank are dropped.
  const Header header{topic, bytes.size()};
  link.unsent.append(reinterpret_cast<const char*>(&header), sizeof(header)).append(bytes);
  write_what_fits(link);
}

/// A wait of zero seconds does not sleep, but still sends and receives what it can, on all topics.
void SocketTransport::receive_from_others(int /*topic*/) { wait(0); }

/// Sleeps until a socket is ready or the time is up, and then sends and receives what it can.
void SocketTransport::wait(double seconds) {
  std::vector<pollfd> sockets;
  sockets.reserve(links_.size());
  for (const auto& [rank, link] : links_)
    sockets.push_back({link.socket, static_cast<short>(link.unsent.empty() ? POLLIN : POLLIN | POLLOUT)});
  const auto whole_seconds = static_cast<time_t>(seconds);
  const timespec limit{whole_seconds, static_cast<long>((seconds - whole_seconds) * 1e9)};
  const int ready_sockets = ppoll(sockets.data(), sockets.size(), &limit, nullptr);
  if (ready_sockets <= 0) return;  // The time is up, or a signal came.

  auto socket = sockets.begin();  // `sockets` is in the same order as `links_`.
  for (auto& [rank, link] : links_) {
    const bool is_ready = socket->revents != 0;
    ++socket;
    if (!is_ready) continue;
    write_what_fits(link);
    read_what_came(link);
    deliver_whole_messages(rank, link);
  }
}

/// Sends as much of the link's unsent bytes as the socket takes without blocking.
void SocketTransport::write_what_fits(Link& link) {
  while (link.sent_bytes < link.unsent.size()) {
    const ssize_t count = ::send(link.socket, link.unsent.data() + link.sent_bytes,
                                 link.unsent.size() - link.sent_bytes, MSG_NOSIGNAL);
    if (count < 0) {
      const bool peer_is_gone = errno == EPIPE || errno == ECONNRESET;
      if (peer_is_gone) break;  // Messages to a dead rank are dropped.
      return;                   // The socket is full, so the rest is sent later.
    }
    link.sent_bytes += count;
  }
  link.unsent.clear();
  link.sent_bytes = 0;
}

/// Reads all that has arrived, and closes the link if the other rank has gone.
void SocketTransport::read_what_came(Link& link) {
  std::array<char, 65536> piece;
  ssize_t count = 0;
  while ((count = recv(link.socket, piece.data(), piece.size(), 0)) > 0)
    link.unparsed.append(piece.data(), count);
  const bool peer_is_gone = count == 0 || errno == ECONNRESET;
  if (!peer_is_gone) return;
  close(link.socket);
  link.socket = -1;
  link.unsent.clear();
  link.sent_bytes = 0;
}

/// Moves the messages that have arrived in full to the inbox. The start of the next one stays in the link.
void SocketTransport::deliver_whole_messages(Rank from, Link& link) {
  std::string_view rest = link.unparsed;
  for (Header header; rest.size() >= sizeof(header);) {
    std::memcpy(&header, rest.data(), sizeof(header));
    if (rest.size() - sizeof(header) < header.length) break;
    inbox_[static_cast<int>(header.topic)].push_back(
        {from, std::string(rest.substr(sizeof(header), header.length))});
    rest.remove_prefix(sizeof(header) + header.length);
  }
  link.unparsed.erase(0, link.unparsed.size() - rest.size());
}

/// Waits until every forked rank has exited. Rank 0 must not end before them, because a GPU is free again
/// only once its process has gone.
void SocketTransport::await_children() {
  for (const auto& [rank, link] : links_) {
    if (link.pid > 0) waitpid(link.pid, nullptr, 0);
  }
}

/// Sends all that is still unsent. On rank 0, it also waits until the other ranks have exited.
void SocketTransport::finalize(int /*status*/) {
  // Rank 0 keeps reading until the others have gone, since their last messages may not fit a socket's buffer.
  const auto is_busy = [](const auto& entry) {
    const Link& link = entry.second;
    const bool is_running_child = link.pid > 0 && link.socket >= 0;
    return is_running_child || !link.unsent.empty();
  };
  while (std::ranges::any_of(links_, is_busy)) wait(1);
  await_children();
}

/// Kills the forked ranks, and waits until they have gone. On a forked rank, it does nothing.
void SocketTransport::abort_others(int /*status*/) {
  for (const auto& [rank, link] : links_) {
    if (link.pid > 0) kill(link.pid, SIGKILL);
  }
  await_children();
}

}  // namespace linksurvey::runner
