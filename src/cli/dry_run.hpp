#pragma once

#include <string>

#include "linksurvey/survey/node_survey.hpp"

namespace linksurvey {

/// The plan for this machine with a rank on each visible GPU, its duration and its pinned memory.
/// Makes no context and measures nothing. Throws InputError where `run` would be refused.
std::string dry_run_text(Machine& machine, const NodeTask& task);

}  // namespace linksurvey
