#pragma once

#include <string>
#include <vector>

#include "linksurvey/cli/command.hpp"
#include "linksurvey/runner/node_survey.hpp"

namespace linksurvey::cli {

/// The options that `run` and `simulate` share, as they were typed.
struct SettingsOptions {
  std::string profile = "standard";
  std::string tests;
  std::string placement;
  std::string soak;
  std::string dram_peak;
  std::string label;
  bool force = false;

  std::vector<Argument> arguments();

  /// Settings, label, version and a new run id. Throws InputError.
  runner::NodeTask node_task() const;
};

}  // namespace linksurvey::cli
