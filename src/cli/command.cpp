#include "linksurvey/cli/command.hpp"

#include <fmt/format.h>

#include "linksurvey/support/text.hpp"

namespace linksurvey::cli {
namespace {

std::vector<Command (*)()>& command_registry() {
  static std::vector<Command (*)()> commands;
  return commands;
}

}  // namespace

Registration::Registration(Command (*define)()) { command_registry().push_back(define); }

const std::vector<Command (*)()>& registered_commands() { return command_registry(); }

void print_diagnostic(std::string_view message) {
  fmt::print(stderr, "linksurvey: {}\n", printable(message));
}

}  // namespace linksurvey::cli
