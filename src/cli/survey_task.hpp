#pragma once

#include "commands.hpp"
#include "linksurvey/runner/node_survey.hpp"

namespace linksurvey::cli {

/// Settings, label, version and a new run id. Throws InputError if there is nothing to measure.
runner::NodeTask survey_task(const SurveyOptions& options);

}  // namespace linksurvey::cli
