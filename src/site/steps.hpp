#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "linksurvey/site/context.hpp"

namespace linksurvey::site {

/// One Slurm job step. Its success is decided by the file that it writes, because a launcher can exit 0 when
/// a node was lost.
struct Step {
  Command command;
  std::filesystem::path result;  ///< The step is done once this file exists. The path may be empty
};

struct StepEnd {
  bool was_started = false;
  bool was_killed = false;
  std::string output;  ///< Empty if the command has a log file
};

/// Runs the steps, `parallel` at a time, with a time limit of `seconds` each. It always returns, even if a
/// launcher waits for ever for a rank that is stuck in the driver. After a stop request, the running steps
/// are told to save their results, and no more steps are started. Returns how each step ended, in the order
/// of `steps`.
std::vector<StepEnd> run_steps(const Context& context, const std::vector<Step>& steps, int parallel,
                               double seconds);

}  // namespace linksurvey::site
