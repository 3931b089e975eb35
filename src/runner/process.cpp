#include "linksurvey/runner/process.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::runner {
namespace {

std::atomic<bool> stop_flag{false};

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path) >> std::ws, line);
  return line;
}

bool is_pipe_with_unread_bytes(int descriptor) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || !S_ISFIFO(status.st_mode)) return false;
  int unread_bytes = 0;
  return ioctl(descriptor, FIONREAD, &unread_bytes) == 0 && unread_bytes > 0;
}

}  // namespace

ProcessId this_process() {
  std::error_code unreadable;
  const std::string pid_namespace = std::filesystem::read_symlink("/proc/self/ns/pid", unreadable);
  // The boot id tells hosts apart, since their namespaces may have the same name.
  return {getpid(), unreadable ? "" : first_line("/proc/sys/kernel/random/boot_id") + pid_namespace};
}

bool has_died(const ProcessId& process) {
  static const std::string own_space = this_process().pid_space;
  if (own_space.empty() || process.pid_space != own_space) return false;
  // Signal 0 is not delivered. It only asks whether the process exists.
  if (kill(process.pid, 0) != 0) return errno == ESRCH;
  // A dead process exists until its parent collects it, in the state Z: "4711 (linksurvey) Z ...". The name
  // in brackets may hold any character.
  const std::string stat = first_line(fmt::format("/proc/{}/stat", process.pid));
  const std::size_t name_end = stat.rfind(") ");
  return name_end != std::string::npos && stat[name_end + 2] == 'Z';
}

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { stop_flag = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) sigaction(signal, &action, nullptr);
}

bool stop_requested() { return stop_flag; }

void request_stop() { stop_flag = true; }

void widen_affinity() {
  std::array<cpu_set_t, 8> every_cpu{};  // One set holds only 1,024 processors.
  std::memset(every_cpu.data(), 0xff, sizeof(every_cpu));
  sched_setaffinity(0, sizeof(every_cpu), every_cpu.data());
}

bool wait_until_pipe_is_read(int descriptor, double limit_seconds) {
  constexpr double poll_seconds = 0.001;
  const double deadline = monotonic_seconds() + limit_seconds;
  while (is_pipe_with_unread_bytes(descriptor)) {
    if (monotonic_seconds() >= deadline) return false;
    sleep_seconds(poll_seconds);
  }
  return true;
}

std::string short_host_name() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  const std::string_view name(host.data());
  return std::string(name.substr(0, name.find('.')));
}

std::string node_name() {
  const std::string name = environment("SLURMD_NODENAME");
  return name.empty() ? short_host_name() : name;
}

}  // namespace linksurvey::runner
