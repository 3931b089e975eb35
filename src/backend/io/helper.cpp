#include "helper.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "descendants.hpp"
#include "linksurvey/support/clock.hpp"
#include "source.hpp"

namespace linksurvey::io {
namespace {

constexpr double poll_seconds = 0.0005;
/// How long a killed process gets to disappear.
constexpr double death_seconds = 1;

/// Starts this program again as a helper that talks to the leader over `socket`, and stores its id in
/// `process`. Returns 0 or an error number. It does not use fork, which is unsafe in a process that holds MPI
/// or CUDA.
int spawn_helper(pid_t& process, int socket) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  // The helper gets the socket as descriptor `leader_socket`, and /dev/null as its standard streams. The
  // socket is copied by way of standard input: if it already had the right number, a direct copy would do
  // nothing, and exec would then close it.
  posix_spawn_file_actions_adddup2(&files, socket, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, leader_socket);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);

  // The helper starts with no signal blocked, and in a session of its own. So it outlives a signal to the
  // survey's process group, and can clean up.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  std::string name = helper_name;
  const std::array<char*, 2> arguments{name.data(), nullptr};
  const int error = posix_spawn(&process, "/proc/self/exe", &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

Helper::Helper(const Assignment& assignment) : owes_report_(true), asked_at_(monotonic_seconds()) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_system_error("cannot start a process for the load");
  const auto [own_end, helpers_end] = ends;
  channel_ = std::make_unique<Channel>(own_end);
  const int error = spawn_helper(process_, helpers_end);
  close(helpers_end);
  if (error != 0) throw_system_error("cannot start a process for the load", error);
  fcntl(own_end, F_SETFL, O_NONBLOCK);  // The leader polls, so that a stuck helper cannot block it.
  channel_->send(assignment);
}

void Helper::begin_load() { send(std::nullopt); }  // An order without a window begins the load.

void Helper::end_load_after(Window window) {
  send(window);
  // The helper cannot answer before the window has closed, so its time to answer starts then.
  asked_at_ = std::max(asked_at_, window.opens_at + window.seconds);
}

void Helper::send(const Order& order) {
  if (!report_.problem.empty()) return;  // A helper ends after its first problem.
  channel_->send(order);
  is_loading_ = !order.has_value();  // Only an order without a window begins a load.
  owes_report_ = true;
  asked_at_ = monotonic_seconds();
}

/// Returns the helper's answer if that has come, or nothing while it may still come. If the helper has died
/// or is overdue, this kills its process group and returns a report with that problem.
std::optional<Report> Helper::poll_report(const measure::LoadWaiter& waiter) {
  // The time is read before the socket, so that an answer which came in time is never taken for a late one.
  const bool is_overdue = monotonic_seconds() - asked_at_ > waiter.allowed_seconds;
  if (std::optional<Report> report = channel_->receive<Report>()) return report;
  if (channel_->is_closed()) {
    const std::optional<int> status = kill_and_collect(waiter);
    return Report{.problem = "the load's process " + (status ? ending_text(*status) : "ended")};
  }
  if (!is_overdue) return std::nullopt;
  kill_and_collect(waiter);
  return Report{.problem = fmt::format("the load gave no answer within {:.3g} s", waiter.allowed_seconds)};
}

const Report& Helper::await_report(const measure::LoadWaiter& waiter) {
  while (owes_report_) {
    if (std::optional<Report> report = poll_report(waiter)) {
      report_ = std::move(*report);
      owes_report_ = false;
    } else {
      waiter.wait(poll_seconds);
    }
  }
  return report_;
}

void Helper::dismiss() {
  if (!channel_) return;  // The process never started, or has gone.
  channel_->hang_up();
  asked_at_ = monotonic_seconds();
}

void Helper::await_end(const measure::LoadWaiter& waiter) {
  if (!channel_) return;  // The process never started, or has gone.
  // Read until the socket closes, which shows that the helper has ended. Any last report is dropped. The time
  // counts from the call of `dismiss`.
  const double deadline = asked_at_ + grace_seconds + waiter.allowed_seconds;
  while (!channel_->is_closed() && monotonic_seconds() < deadline) {
    const bool got_report = channel_->receive<Report>().has_value();
    if (!got_report) waiter.wait(poll_seconds);
  }
  // A helper that has ended by itself must be collected too.
  kill_and_collect(waiter);
}

std::optional<int> Helper::kill_and_collect(const measure::LoadWaiter& waiter) {
  channel_.reset();
  // Its whole process group is killed, since a helper that has crashed cannot stop the user's command.
  kill(-process_, SIGKILL);
  for (const double began = monotonic_seconds(); monotonic_seconds() - began < death_seconds;) {
    int status = 0;
    const pid_t collected = waitpid(process_, &status, WNOHANG);
    if (collected > 0) return status;
    if (collected < 0) break;  // There is no such child to wait for.
    waiter.wait(poll_seconds);
  }
  return std::nullopt;
}

}  // namespace linksurvey::io
