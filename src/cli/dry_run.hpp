#pragma once

#include <string>

#include "linksurvey/runner/node_survey.hpp"

namespace linksurvey::cli {

/// The plan for this machine with a rank on each visible GPU, its duration and its pinned memory.
/// Makes no context and measures nothing. Throws InputError where `run` would be refused.
std::string dry_run_text(measure::Machine& machine, const runner::NodeTask& task);

}  // namespace linksurvey::cli
