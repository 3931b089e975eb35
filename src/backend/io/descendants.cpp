#include "descendants.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <vector>

#include "linksurvey/support/clock.hpp"

namespace linksurvey::io {
namespace {

/// A process that outlives SIGKILL for this long is stuck in the kernel, or belongs to another user.
constexpr double kill_seconds = 30;
constexpr double poll_seconds = 0.005;

/// Reads the id of a process's parent from its folder in /proc. Returns nothing if the process has gone.
std::optional<pid_t> parent_of(const std::filesystem::path& folder) {
  std::ostringstream stat;
  stat << std::ifstream(folder / "stat").rdbuf();
  // The line is like "4711 (fio) S 4700 ...". The name in brackets may hold any character, even a bracket.
  std::istringstream fields(stat.str().substr(stat.view().rfind(')') + 1));
  char state = 0;
  pid_t parent = 0;
  if (fields >> state >> parent) return parent;
  return std::nullopt;
}

/// Returns a map from each process to its children. It is empty where /proc belongs to another PID namespace,
/// whose numbers would name the wrong processes.
std::multimap<pid_t, pid_t> read_process_tree() {
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  const bool is_own_namespace =
      std::filesystem::read_symlink("/proc/self", error) == std::to_string(getpid());
  if (!is_own_namespace) return children;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    pid_t process = 0;
    // Only the folders of processes have a number as their name.
    const bool is_number = static_cast<bool>(std::istringstream(entry->path().filename()) >> process);
    if (!is_number) continue;
    if (const std::optional<pid_t> parent = parent_of(entry->path())) children.emplace(*parent, process);
  }
  return children;
}

/// Sends the signal to this process's children, to their children, and so on.
void signal_descendants(int signal_number) {
  std::multimap<pid_t, pid_t> children = read_process_tree();
  std::vector<pid_t> parents{getpid()};
  while (!parents.empty()) {
    const pid_t parent = parents.back();
    parents.pop_back();
    const auto [first, last] = children.equal_range(parent);
    for (auto child = first; child != last; ++child) {
      kill(child->second, signal_number);
      parents.push_back(child->second);
    }
    children.erase(parent);  // So no process is visited twice, even if ids were reused while /proc was read.
  }
}

/// Collects the children that have ended, and returns whether any is left.
bool has_children_after_reaping() {
  pid_t ended = 0;
  do {
    ended = waitpid(-1, nullptr, WNOHANG);
  } while (ended > 0);
  return ended == 0;  // waitpid returns 0 if children still run, and -1 if there are none.
}

}  // namespace

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void stop_descendants() {
  if (!has_children_after_reaping()) return;
  signal_descendants(SIGTERM);
  const double began = monotonic_seconds();
  while (has_children_after_reaping() && monotonic_seconds() - began < grace_seconds + kill_seconds) {
    // SIGKILL is sent again and again, because a process may have forked since the tree was read.
    if (monotonic_seconds() - began > grace_seconds) signal_descendants(SIGKILL);
    sleep_seconds(poll_seconds);
  }
}

std::string ending_text(int status) {
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace linksurvey::io
