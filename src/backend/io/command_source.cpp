#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "descendants.hpp"
#include "linksurvey/support/text.hpp"
#include "source.hpp"

namespace linksurvey::io {
namespace {

constexpr int status_of_failed_start = 127;

/// Whether an entry of the environment, such as "PMI_RANK=3", is one by which a launcher identifies a rank.
/// If the user's command were an MPI program and inherited it, it would act as a rank of the survey's job.
bool identifies_a_rank(std::string_view variable) {
  constexpr auto prefixes =
      std::to_array<std::string_view>({"PMI_", "PMIX_", "OMPI_COMM_WORLD_", "OMPI_MCA_ess", "OMPI_MCA_orte_",
                                       "OMPI_MCA_pmix", "MPI_LOCAL", "PALS_"});
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return variable.starts_with(prefix); });
}

/// This process's environment without the variables of its rank, as the null-terminated list that exec takes.
std::vector<char*> environment_for_command() {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!identifies_a_rank(*variable)) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

/// Runs the command in /bin/sh, with both of its output streams going to the descriptor `output`. Returns the
/// shell's process id without waiting for it.
pid_t start_shell(const std::string& command, int output) {
  const std::vector<char*> variables = environment_for_command();
  const pid_t helper = getpid();
  const pid_t shell = fork();
  if (shell < 0) throw_system_error("cannot start the command");
  if (shell > 0) return shell;

  // This is the child. It must die with the helper, which may already have died.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != helper) _exit(status_of_failed_start);
  // Reset all signals to their defaults, because the helper ignores several and the command would inherit
  // that.
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  execle("/bin/sh", "sh", "-c", command.c_str(), nullptr, variables.data());
  _exit(status_of_failed_start);
}

/// Reads the pipe to its end, so that the command never waits for room in it, and returns the last line.
std::string last_line_from(int pipe) {
  std::array<char, 16384> piece;
  std::string tail;
  while (true) {
    const ssize_t count = read(pipe, piece.data(), piece.size());
    if (count <= 0) break;
    tail.append(piece.data(), count);
    // Keep only the last 16 KiB, however much the command prints.
    if (tail.size() > piece.size()) tail.erase(0, tail.size() - piece.size());
  }
  const std::vector<std::string> lines = split(tail, "\r\n");
  return lines.empty() ? "" : printable(lines.back());
}

/// The command makes its load by itself, so a round only checks that it is still running.
class CommandSource final : public Source {
 public:
  /// Starts the command, and a thread that reads its output.
  explicit CommandSource(const std::string& command) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_system_error("cannot start the command");
    const auto [read_end, write_end] = ends;
    shell_ = start_shell(command, write_end);
    close(write_end);
    last_line_ = std::async(std::launch::async, last_line_from, read_end);
  }

  void begin() override { require_running(); }

  std::vector<measure::Timeline> finish(Window /*window*/) override {
    require_running();
    return {};
  }

 private:
  /// Throws if the command's shell has failed, or if all its processes have ended. The message quotes the
  /// command's last line of output, which often says why.
  void require_running() {
    // A shell that succeeds may leave its load running in the background, as in `fio job.fio &`. That load is
    // then a child of this process: see `adopt_orphans`.
    const bool has_processes_left = collect_ended_children();
    const bool has_shell_failed = shell_status_ != 0;
    if (has_processes_left && !has_shell_failed) return;
    // A process that the command left behind may keep the pipe open, so the wait for the last line is
    // limited.
    const bool has_output_ended = last_line_.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
    const std::string line = has_output_ended ? last_line_.get() : "";
    throw std::runtime_error(fmt::format("the command {} before the copies had finished{}{}",
                                         ending_text(shell_status_), line.empty() ? "" : ": ", line));
  }

  /// Collects the children that have ended, and returns whether any child is left. If the shell is among the
  /// ended ones, its status goes into `shell_status_`.
  bool collect_ended_children() {
    while (true) {
      int status = 0;
      const pid_t ended = waitpid(-1, &status, WNOHANG);
      if (ended == 0) return true;  // The remaining children still run.
      if (ended < 0) return false;  // There is no child left.
      if (ended == shell_) shell_status_ = status;
    }
  }

  pid_t shell_ = 0;
  int shell_status_ = 0;  ///< From waitpid. It is 0 while the shell runs, and if it has succeeded
  std::shared_future<std::string> last_line_;
};

}  // namespace

std::unique_ptr<Source> start_command(const std::string& command) {
  return std::make_unique<CommandSource>(command);
}

}  // namespace linksurvey::io
