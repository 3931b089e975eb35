#include "console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "linksurvey/output/terminal.hpp"
#include "linksurvey/runner/transport.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::cli {
namespace {

/// Whether standard output is a terminal. Under a launcher the answer is always no, because mpirun gives a
/// rank a terminal even if the output goes to a file.
bool is_terminal() { return isatty(STDOUT_FILENO) != 0 && !runner::detect_launch().under_mpi; }

}  // namespace

void print_diagnostic(std::string_view message) {
  std::fputs(fmt::format("linksurvey: {}\n", printable(message)).c_str(), stderr);
}

void print_text(std::string_view text) {
  const bool colour = is_terminal() && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  const std::string lines = output::wrapped(text);
  std::fputs((colour ? output::coloured(lines) : lines).c_str(), stdout);
}

void print_findings(const std::string& text) {
  if (is_terminal()) return print_text(text);
  std::fputs(text.c_str(), stdout);
}

int status_after_output(int status) {
  const bool flushed = std::fflush(stdout) == 0;
  if (flushed && std::ferror(stdout) == 0) return status;
  const bool reader_has_left = errno == EPIPE;
  if (reader_has_left) return status;
  print_diagnostic(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  return exit_unusable;
}

void ignore_closed_pipes() { std::signal(SIGPIPE, SIG_IGN); }

}  // namespace linksurvey::cli
