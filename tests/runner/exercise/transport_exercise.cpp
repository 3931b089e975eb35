// Puts a transport through one exercise on three ranks, for test_transports.py. Under a launcher that is the
// MPI transport, and otherwise the one over socket pairs. Usage: transport_exercise NAME

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>

#include "linksurvey/support/text.hpp"
#include "socket_transport.hpp"

namespace linksurvey::runner {
namespace {

constexpr int ranks = 3;
constexpr double patience_seconds = 60;
/// Many times what a socket or MPI will buffer.
constexpr std::size_t large_bytes = 8'000'001;

Message await_message(Transport& transport, int topic) {
  for (;; transport.wait(0.001)) {
    if (std::optional<Message> message = transport.poll(topic)) return std::move(*message);
  }
}

/// Bytes that differ with their place and their sender.
std::string large_message(Rank sender) {
  std::string bytes(large_bytes, '\0');
  for (std::size_t index = 0; index < bytes.size(); ++index)
    bytes[index] = static_cast<char>(index % 251 + static_cast<int>(sender));
  return bytes;
}

std::vector<Rank> partners_of(const Transport& transport) {
  if (transport.rank() == rank_zero) return {Rank{1}, Rank{2}};
  return {rank_zero};
}

/// Rank 0 reads the topics in another order than they were sent in. One message is empty.
void topics(Transport& transport) {
  transport.send(rank_zero, 1, fmt::format("from {}", static_cast<int>(transport.rank())));
  transport.send(rank_zero, 2, "");
  if (transport.rank() != rank_zero) return;
  for (const int topic : {2, 2, 2, 1, 1, 1}) {
    const Message message = await_message(transport, topic);
    fmt::print("topic {} rank {} '{}'\n", topic, static_cast<int>(message.from), message.bytes);
  }
}

/// Both ends send before either receives, which would deadlock if a send blocked.
void large(Transport& transport) {
  for (const Rank partner : partners_of(transport))
    transport.send(partner, 1, large_message(transport.rank()));
  for (std::size_t count = partners_of(transport).size(); count > 0; --count) {
    const Message message = await_message(transport, 1);
    fmt::print("{}\n", message.bytes == large_message(message.from) ? "whole" : "damaged");
  }
}

/// Every rank leaves with messages that nobody will ever ask for.
void unread(Transport& transport) {
  for (const Rank partner : partners_of(transport))
    transport.send(partner, 1, large_message(transport.rank()));
}

/// Rank 1 stops dead. Rank 0 sends to it, still talks with rank 2, and then ends the job.
void frozen(Transport& transport) {
  if (transport.rank() == Rank{1}) {
    std::raise(SIGSTOP);
  } else if (transport.rank() == Rank{2}) {
    transport.send(rank_zero, 2, await_message(transport, 1).bytes);
  } else {
    transport.send(Rank{1}, 1, large_message(rank_zero));
    transport.send(Rank{2}, 1, "echo");
    fmt::print("{}\n", await_message(transport, 2).bytes);
    transport.abort_job(3);
  }
  await_message(transport, 3);
}

void settings(Transport& transport) {
  if (transport.rank() != rank_zero) return;
  fmt::print("{}\n{}\n{}\n", transport.mpi_version(), environment("MPIR_CVAR_ENABLE_GPU"),
             environment("MPICH_GPU_SUPPORT_ENABLED"));
}

[[noreturn]] void take_part(const std::string& name, Transport& transport) {
  const std::map<std::string, void (*)(Transport&)> exercises{
      {"topics", topics}, {"large", large}, {"unread", unread}, {"frozen", frozen}, {"settings", settings}};
  exercises.at(name)(transport);
  std::fflush(stdout);
  // A rank that does not manage to leave is killed, so the test sees another status.
  alarm(static_cast<unsigned>(patience_seconds));
  transport.leave(0, 2 * patience_seconds);
}

}  // namespace
}  // namespace linksurvey::runner

int main(int /*argc*/, char** argv) {
  using namespace linksurvey::runner;
  const std::string name = argv[1];
  if (name == "library") {
    fmt::print("{}\n", mpi_library_version());
    return 0;
  }
  if (const Launch launch = detect_launch(); launch.under_mpi)
    take_part(name, *start_mpi(launch, patience_seconds));
  SocketTransport transport;
  while (transport.size() < ranks) transport.start_rank([&](Transport& own) { take_part(name, own); });
  take_part(name, transport);
}
