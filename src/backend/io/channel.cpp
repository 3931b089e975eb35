#include "channel.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cereal/types/optional.hpp>
#include <cerrno>
#include <cstring>

#include "linksurvey/model/codec.hpp"

namespace linksurvey::io {

void serialize(auto& archive, Assignment& it) { archive(it.maker, it.target, it.port, it.readers); }
void serialize(auto& archive, Window& it) { archive(it.opens_at, it.seconds); }
void serialize(auto& archive, Report& it) {
  // The same code writes and reads. When it reads, the archive replaces `count`, and the list grows to match.
  std::size_t count = it.timelines.size();
  archive(it.problem, count);
  it.timelines.resize(count);
  for (measure::Timeline& timeline : it.timelines)
    archive(timeline.unit_bytes, timeline.start, timeline.ends);
}

Channel::~Channel() { close(socket_); }

void Channel::hang_up() const { shutdown(socket_, SHUT_WR); }

template <class Message>
void Channel::send(const Message& message) {
  // On the socket, each message follows its length.
  const std::string body = encode(message);
  const std::size_t length = body.size();
  const std::string bytes = std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + body;
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t count = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;  // Any other error drops the rest of the message.
    if (count > 0) rest.remove_prefix(count);
  }
}

template <class Message>
std::optional<Message> Channel::receive() {
  std::size_t length = 0;
  if (!read_until(sizeof(length))) return std::nullopt;
  std::memcpy(&length, unparsed_.data(), sizeof(length));
  if (!read_until(sizeof(length) + length)) return std::nullopt;
  std::string body = unparsed_.substr(sizeof(length), length);
  unparsed_.erase(0, sizeof(length) + length);
  return decode<Message>(std::move(body));
}

/// Reads until `unparsed_` holds that many bytes, and returns whether it does. It stops early if the other
/// side has gone, or if a non-blocking socket has nothing more for now.
bool Channel::read_until(std::size_t bytes) {
  std::array<char, 65536> piece;
  while (unparsed_.size() < bytes && !is_closed_) {
    const ssize_t count = recv(socket_, piece.data(), piece.size(), 0);
    if (count > 0) {
      unparsed_.append(piece.data(), count);
    } else if (count < 0 && errno == EAGAIN) {
      break;  // Nothing more has arrived yet.
    } else if (count == 0 || errno != EINTR) {
      is_closed_ = true;  // The stream has ended or failed. After EINTR, the loop only tries again.
    }
  }
  return unparsed_.size() >= bytes;
}

template void Channel::send(const Assignment&);
template void Channel::send(const Order&);
template void Channel::send(const Report&);
template std::optional<Assignment> Channel::receive();
template std::optional<Order> Channel::receive();
template std::optional<Report> Channel::receive();

}  // namespace linksurvey::io
