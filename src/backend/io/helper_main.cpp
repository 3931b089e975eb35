// A helper process makes one load. It lives until its leader hangs up or dies, and then cleans up.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "descendants.hpp"
#include "linksurvey/backend/io/contenders.hpp"
#include "source.hpp"

namespace linksurvey::io {
namespace {

/// Closes every descriptor with a higher number than `leader_socket`. A launcher or MPI may have left some
/// open, and would wait for the last process that holds one. The leader's socket stays open, but the user's
/// command will not inherit it.
void close_inherited_descriptors() {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd"))
    descriptors.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : descriptors) {
    if (descriptor > leader_socket) close(descriptor);
  }
  fcntl(leader_socket, F_SETFD, FD_CLOEXEC);
}

[[noreturn]] void clean_up_and_end() {
  stop_descendants();
  _exit(0);
}

/// Waits until the leader hangs up or dies, and then ends this process. It runs on a thread of its own,
/// because the main thread may be stuck in the load.
[[noreturn]] void end_with_leader() {
  pollfd leader{leader_socket, POLLRDHUP};
  // The wait has no time limit, and begins again if a signal interrupts it.
  while (poll(&leader, 1, -1) < 0) continue;
  clean_up_and_end();
}

std::unique_ptr<Source> open_source(const Assignment& assignment) {
  if (assignment.maker == measure::Maker::nic) return open_nic(assignment.target, assignment.port);
  if (assignment.maker == measure::Maker::drive)
    return open_scratch_file(assignment.target, assignment.readers);
  return start_command(assignment.target);
}

/// Begins the load if the order has no window. Otherwise it finishes the load, and reports its timelines.
Report carry_out(const Order& order, Source& source) {
  const bool has_window = order.has_value();
  if (has_window) return {.timelines = source.finish(*order)};
  source.begin();
  return {};  // An empty report says that the load is under way.
}

}  // namespace

void serve_if_helper(std::string_view program_name) {
  if (program_name != helper_name) return;
  prctl(PR_SET_NAME, helper_name);
  // Ignore the signals that Slurm sends to every process of a job. The leader decides what follows from them.
  for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGUSR1}) std::signal(number, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes then fails the write, and does not kill the helper.
  std::signal(SIGCHLD, SIG_DFL);  // If it were inherited as ignored, waitpid would give no exit status.
  close_inherited_descriptors();
  adopt_orphans();
  std::thread(end_with_leader).detach();

  // Open the assigned source, and then answer each order, until the leader hangs up or something fails.
  Channel leader(leader_socket);
  std::unique_ptr<Source> source;
  try {
    if (const auto assignment = leader.receive<Assignment>()) {
      source = open_source(*assignment);
      leader.send(Report{});  // An empty report says that the source is ready.
      while (const auto order = leader.receive<Order>()) leader.send(carry_out(*order, *source));
    }
  } catch (const std::exception& error) {
    leader.send(Report{.problem = error.what()});
  }
  clean_up_and_end();
}

}  // namespace linksurvey::io
