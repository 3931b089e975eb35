#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "linksurvey/site/context.hpp"

namespace linksurvey::site {

/// A launcher's exit status proves nothing, so a step is judged by the files that it leaves.
struct Step {
  Command command;
  std::filesystem::path result;  ///< The step's work is done once this file exists. It may be empty
};

struct StepEnd {
  bool was_started = false;
  bool was_killed = false;
  std::string output;  ///< Unless the command has a log
};

/// Runs the steps, `parallel` at a time, and gives each `seconds`. It returns even if a rank is stuck in the
/// driver, which no signal ends and which keeps its launcher waiting. Once a stop is requested, the running
/// steps are told to save what they have, and no more are started.
std::vector<StepEnd> run_steps(const Context& context, const std::vector<Step>& steps, int parallel,
                               double seconds);

}  // namespace linksurvey::site
