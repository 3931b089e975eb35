#include "linksurvey/site/process.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/descriptor.hpp"
#include "linksurvey/support/error.hpp"

namespace linksurvey::site {
namespace {

constexpr int status_of_failed_start = 127;
/// As in a shell, a process that signal N killed has the status 128 + N.
constexpr int signal_status_base = 128;

class SystemClock : public Clock {
 public:
  double seconds() override { return monotonic_seconds(); }
  double time_of_day() override { return unix_seconds(); }
  void sleep(double seconds) override { sleep_seconds(seconds); }
};

/// Collects the output of a child process. Unlike a pipe it never fills up, and unlike a file it needs no
/// disk space.
class MemoryFile {
 public:
  MemoryFile() : number_(memfd_create("linksurvey", MFD_CLOEXEC)) {
    if (number_ < 0) throw InputError(fmt::format("cannot start a command: {}", std::strerror(errno)));
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(number_); }

  int number() const { return number_; }

  std::string text() const {
    std::ostringstream text;
    text << std::ifstream(fmt::format("/proc/self/fd/{}", number_)).rdbuf();
    return text.str();
  }

 private:
  int number_;
};

/// Returns this process's environment with these changes, as NAME=VALUE entries.
std::vector<std::string> environment_with(const Variables& changes) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!changes.contains(name)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : changes) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

/// The null-terminated array of pointers that exec takes.
std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

class ChildProcess : public Process {
 public:
  /// Starts the command. Throws InputError if no process can be made. A program that cannot be run ends with
  /// status 127 instead.
  explicit ChildProcess(const Command& command) {
    const Descriptor input("/dev/null", O_RDONLY);
    Descriptor log;
    if (!command.log.empty()) log = Descriptor(command.log, O_WRONLY | O_CREAT | O_APPEND);
    std::vector<std::string> words = command.words;
    std::vector<std::string> variables = environment_with(command.variables);
    const std::vector<char*> arguments = pointers_to(words);
    const std::vector<char*> environment = pointers_to(variables);

    // posix_spawn is not used, because it would block this process if the program's file system hangs.
    id_ = fork();
    if (id_ < 0) throw InputError(fmt::format("cannot start {}: {}", words.front(), std::strerror(errno)));
    if (id_ > 0) return;

    // The rest runs in the child.
    prctl(PR_SET_PDEATHSIG, SIGTERM);  // The child gets SIGTERM if this process dies
    // A signal that this process ignores would stay ignored in the new program.
    for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_DFL);
    if (command.ignores_interrupt) std::signal(SIGINT, SIG_IGN);
    dup2(input.get(), STDIN_FILENO);
    dup2(log.valid() ? log.get() : output_.number(), STDOUT_FILENO);
    if (!command.shows_errors) dup2(log.valid() ? log.get() : errors_.number(), STDERR_FILENO);
    execvpe(arguments.front(), arguments.data(), environment.data());
    dprintf(STDERR_FILENO, "cannot start %s: %m\n", arguments.front());
    _exit(status_of_failed_start);
  }

  std::optional<int> status() override {
    if (status_) return status_;
    int raw = 0;
    const bool is_running = waitpid(id_, &raw, WNOHANG) == 0;
    if (is_running) return std::nullopt;
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : signal_status_base + WTERMSIG(raw);
    return status_;
  }

  void signal(int number) override {
    // The id of a process that has ended may already belong to another process.
    if (!status()) kill(id_, number);
  }

  std::string output() override { return output_.text(); }
  std::string errors() override { return errors_.text(); }

 private:
  MemoryFile output_;
  MemoryFile errors_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

class SystemProcesses : public Processes {
 public:
  std::unique_ptr<Process> start(const Command& command) override {
    return std::make_unique<ChildProcess>(command);
  }
};

/// Returns the exit status, or nothing if the process is still running after that long.
std::optional<int> await(Process& process, Clock& clock, double seconds) {
  constexpr double shortest_pause = 0.002;
  constexpr double longest_pause = 0.05;
  const double start = clock.seconds();
  // Each pause is a tenth of the time waited so far, so that the end of a quick command is noticed quickly.
  while (!process.status() && clock.seconds() - start < seconds)
    clock.sleep(std::clamp((clock.seconds() - start) / 10, shortest_pause, longest_pause));
  return process.status();
}

}  // namespace

Clock& system_clock() {
  static SystemClock clock;
  return clock;
}

Processes& system_processes() {
  static SystemProcesses processes;
  return processes;
}

Finished run_command(Processes& processes, Clock& clock, const Command& command, TimeLimit limit) {
  const std::unique_ptr<Process> process = processes.start(command);
  const std::optional<int> status = await(*process, clock, limit.seconds);
  if (!status) {
    process->signal(SIGTERM);
    const bool has_ended = await(*process, clock, limit.grace_seconds).has_value();
    if (!has_ended) process->signal(SIGKILL);
  }
  return {status, process->output(), process->errors()};
}

}  // namespace linksurvey::site
