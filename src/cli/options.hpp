#pragma once

#include <string>

// Declared only: CLI11's header adds seconds to each file that includes it.
namespace CLI {
class App;
}

namespace linksurvey::cli {

/// Runs the command that the arguments name, and returns its exit status.
int parse_and_run(int argc, char** argv);

/// linksurvey(1) as roff, made from the options' own definitions so that it cannot go stale.
std::string man_page(const CLI::App& program);

}  // namespace linksurvey::cli
