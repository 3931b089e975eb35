#include "linksurvey/cli/command.hpp"

#include <fmt/format.h>

#include "linksurvey/model/text.hpp"

namespace linksurvey {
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

std::string_view program_version() { return LINKSURVEY_VERSION; }

}  // namespace linksurvey
