#pragma once

#include "commands.hpp"
#include "linksurvey/check/criteria.hpp"
#include "linksurvey/runner/node_survey.hpp"

namespace linksurvey::cli {

/// Settings, label, version and a new run id. Throws InputError if there is nothing to measure.
runner::NodeTask survey_task(const SurveyOptions& options);

/// What a survey of this node cannot see or reach, with one sentence for each.
std::vector<std::string> unseen_on_node(const RunOptions& options, const Layout& layout,
                                        const NodeResult& node);

/// The plan for this machine with a rank on each visible GPU, its duration and its pinned memory.
/// Makes no context and measures nothing. Throws InputError where `run` would be refused.
std::string dry_run_text(measure::Machine& machine, const runner::NodeTask& task, const RunOptions& options);

/// Lets the rule choose what the task measures again. `criteria` may be null.
void measure_low_rates_again(runner::NodeTask& task, const std::shared_ptr<const check::Criteria>& criteria);

}  // namespace linksurvey::cli
