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
  // The helper ignores several signals, and the command must not inherit that.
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
  for (ssize_t count = 0; (count = read(pipe, piece.data(), piece.size())) > 0;) {
    tail.append(piece.data(), count);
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
  /// Throws if the command has ended. The message quotes its last line of output, which often says why.
  void require_running() {
    if (is_running()) return;
    // A process that the command left behind may keep the pipe open, so the wait for the last line is
    // limited.
    const bool has_output_ended = last_line_.wait_for(std::chrono::seconds(1)) == std::future_status::ready;
    const std::string line = has_output_ended ? last_line_.get() : "";
    throw std::runtime_error(fmt::format("the command {} before the copies had finished{}{}",
                                         ending_text(shell_status_), line.empty() ? "" : ": ", line));
  }

  /// Returns whether any process of the command is left, and its shell has not failed. On the way it collects
  /// the children that have ended, and stores the shell's status. A shell that succeeds may leave its load
  /// running in the background, as in `fio job.fio &`. That load is then a child of this process: see
  /// `adopt_orphans`.
  bool is_running() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended == shell_) shell_status_ = status;
    }
    const bool has_children = ended == 0;  // With no child left, waitpid returns -1.
    return has_children && shell_status_ == 0;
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
