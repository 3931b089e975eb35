#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/runner/transport.hpp"
#include "man_page.hpp"

namespace linksurvey::cli {
namespace {

void add_argument(CLI::App& parser, const Argument& argument) {
  std::visit(
      [&]<class Target>(Target* target) {
        if constexpr (std::is_same_v<Target, bool>) {
          parser.add_flag(argument.names, *target, argument.help);
        } else {
          CLI::Option* option = parser.add_option(argument.names, *target, argument.help);
          option->type_name(argument.value_name)->required(argument.required);
          // A repeatable option takes one value each time, so that it does not swallow the files after it.
          if (argument.names.starts_with('-')) option->allow_extra_args(false);
        }
      },
      argument.target);
}

int parse_and_run(int argc, char** argv) {
  std::vector<Command> commands;
  for (const auto define : registered_commands()) commands.push_back(define());
  std::ranges::sort(commands, {}, &Command::name);

  CLI::App parser("Surveys host-to-GPU bandwidth across a cluster.", "linksurvey");
  parser.set_version_flag("--version", "linksurvey " + std::string(program_version()));
  bool wants_man_page = false;
  parser.add_flag("--man", wants_man_page, "Print the manual page, as roff");
  parser.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* subparser = parser.add_subcommand(command.name, command.summary);
    for (const Argument& argument : command.arguments) add_argument(*subparser, argument);
  }

  try {
    parser.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    // Under a launcher every rank gets here, and rank 0 answers for all.
    if (runner::detect_launch().rank != 0) return 0;
    if (error.get_exit_code() == 0) return parser.exit(error);
    print_diagnostic(std::string(error.what()) + " (see --help)");
    return exit_unusable;
  }
  for (const Command& command : commands) {
    if (parser.got_subcommand(command.name)) return command.run();
  }
  if (wants_man_page) {
    std::fputs(man_page(commands).c_str(), stdout);
    return 0;
  }
  print_diagnostic("name a command, such as 'run' or 'check' (see --help)");
  return exit_unusable;
}

}  // namespace
}  // namespace linksurvey::cli

int main(int argc, char** argv) {
  // Past a file-size limit, a write should fail with a message instead of killing the process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = linksurvey::cli::parse_and_run(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    linksurvey::cli::print_diagnostic(std::string("cannot write to standard output: ") +
                                      std::strerror(errno));
  } catch (const std::exception& error) {
    linksurvey::cli::print_diagnostic(error.what());
  }
  return linksurvey::cli::exit_unusable;
}
