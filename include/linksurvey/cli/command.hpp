#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "linksurvey/support/version.hpp"

namespace linksurvey::cli {

inline constexpr int exit_node_failed = 1;
inline constexpr int exit_unusable = 2;
inline constexpr int exit_incomplete = 3;

/// An option ("-o,--output"), a flag (a bool target) or, with no dash, a positional argument.
struct Argument {
  std::string names;
  std::variant<std::string*, std::vector<std::string>*, bool*> target;
  std::string value_name;
  std::string help;
  bool required = false;
};

/// A subcommand. `run` returns the exit status; whatever it throws becomes one line and exit 2.
struct Command {
  std::string name;
  std::string summary;
  std::vector<Argument> arguments;
  std::function<int()> run;
};

/// A subcommand's file defines one of these at namespace scope.
struct Registration {
  explicit Registration(Command (*define)());
};

const std::vector<Command (*)()>& registered_commands();

/// One line on standard error, made safe for a terminal.
void print_diagnostic(std::string_view message);

}  // namespace linksurvey::cli
