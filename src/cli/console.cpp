#include "console.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "linksurvey/support/text.hpp"

namespace linksurvey::cli {

void print_diagnostic(std::string_view message) {
  std::fputs(fmt::format("linksurvey: {}\n", printable(message)).c_str(), stderr);
}

int status_after_output(int status) {
  if ((std::fflush(stdout) == 0 && std::ferror(stdout) == 0) || errno == EPIPE) return status;
  print_diagnostic(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
  return exit_unusable;
}

void ignore_closed_pipes() { std::signal(SIGPIPE, SIG_IGN); }

}  // namespace linksurvey::cli
