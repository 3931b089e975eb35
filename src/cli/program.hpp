#pragma once

#include <CLI/CLI.hpp>
#include <charconv>

#include "linksurvey/support/error.hpp"

namespace linksurvey::cli {

struct Program {
  CLI::App parser{"Surveys host-to-GPU bandwidth across a cluster.", "linksurvey"};
  std::function<int()> chosen;

  /// A subcommand, and the options that `run` gets if the subcommand is chosen.
  template <class Options>
  std::pair<CLI::App&, Options&> add(const char* name, int (*run)(const Options&), const char* summary) {
    const auto options = std::make_shared<Options>();
    CLI::App* command = parser.add_subcommand(name, summary);
    command->callback([this, run, options] { chosen = [run, options] { return run(*options); }; });
    return {*command, *options};
  }
};

/// `parse` gets the value and `more`. An empty value, as from a script's unset variable, keeps the default.
template <class Target, class Parse, class... More>
CLI::Option* add_parsed(CLI::App& command, const char* names, Target& target, const char* help, Parse parse,
                        More... more) {
  CLI::Option* option = command.add_option(names, CLI::callback_t(), help);
  return option->each([=, &target](const std::string& text) {
    if (!text.empty() || option->get_required()) target = parse(text, more...);
  });
}

/// Decimal only: CLI11's own conversion reads 010 as 8.
inline int parse_count(const std::string& text, std::string_view option, int least, int most) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error == std::errc{} && *end == '\0' && count >= least && count <= most) return count;
  throw InputError(fmt::format("{} '{}' is not a whole number from {} to {}", option, text, least, most));
}

/// Adds the commands that work with Slurm.
void add_job_commands(Program& program);

}  // namespace linksurvey::cli
