#pragma once

#include <CLI/CLI.hpp>
#include <charconv>

#include "linksurvey/support/error.hpp"

namespace linksurvey::cli {

/// Holds the parser of the command line, and the command that the user chose.
struct Program {
  CLI::App parser{"Surveys host-to-GPU bandwidth across a cluster.", "linksurvey"};
  /// After parsing, this runs the chosen command with its options. It is empty if no command was named.
  std::function<int()> chosen_command;

  /// Adds a command, and returns its parser and its options for the caller to bind to each other. If the user
  /// names this command, `chosen_command` will call `execute` with those options.
  template <class Options>
  std::pair<CLI::App&, Options&> add(const char* name, int (*execute)(const Options&), const char* summary) {
    // The callback shares these options, which keeps them alive as long as the parser.
    const auto options = std::make_shared<Options>();
    CLI::App* command = parser.add_subcommand(name, summary);
    command->callback(
        [this, execute, options] { chosen_command = [execute, options] { return execute(*options); }; });
    return {*command, *options};
  }
};

/// Adds an option that sets `target` to `parse(value, more...)`. For example, `parse_count, "--gpu", 0, 7` as
/// the last arguments call `parse_count(value, "--gpu", 0, 7)`. An empty value, as from a script's unset
/// variable, keeps the default, unless the option is required.
template <class Target, class Parse, class... More>
CLI::Option* add_parsed(CLI::App& command, const char* names, Target& target, const char* help, Parse parse,
                        More... more) {
  CLI::Option* option = command.add_option(names, CLI::callback_t(), help);
  return option->each([=, &target](const std::string& text) {
    if (!text.empty() || option->get_required()) target = parse(text, more...);
  });
}

/// Parses a decimal whole number from `least` to `most`, or throws InputError. CLI11's own conversion is not
/// used, because it reads 010 as 8.
inline int parse_count(const std::string& text, std::string_view option, int least, int most) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error == std::errc{} && *end == '\0' && count >= least && count <= most) return count;
  throw InputError(fmt::format("{} '{}' is not a whole number from {} to {}", option, text, least, most));
}

/// Adds the commands that work with Slurm.
void add_job_commands(Program& program);

}  // namespace linksurvey::cli
