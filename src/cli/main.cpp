#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/backend/io/contenders.hpp"

int main(int argc, char** argv) {
  using namespace linksurvey::cli;
  // Past a file-size limit, a write should fail with a message instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  // If the caller ignored this signal, waitpid could not tell how a child process ended.
  std::signal(SIGCHLD, SIG_DFL);
  // If a standard stream is closed, the next file to be opened gets its number, and messages would be written
  // into a survey. So /dev/null takes its place, read-only so that writing to the stream still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    const bool is_closed = fcntl(stream, F_GETFD) < 0;
    if (is_closed) open("/dev/null", O_RDONLY);
  }
  try {
    // In a helper process that makes a load for the `beside` test, this call never returns.
    linksurvey::io::serve_if_helper(argv[0]);
    return status_after_output(parse_and_run(argc, argv));
  } catch (const std::exception& error) {
    print_diagnostic(error.what());
    return exit_unusable;
  }
}
