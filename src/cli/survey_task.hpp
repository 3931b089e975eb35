#pragma once

#include "commands.hpp"
#include "linksurvey/check/criteria.hpp"
#include "linksurvey/runner/node_survey.hpp"

namespace linksurvey::cli {

/// Returns a task with the options' settings and label, the program's version and a new run id. The caller
/// adds the node's name. Throws InputError if there is nothing to measure, or if the label is too long.
runner::NodeTask survey_task(const SurveyOptions& options);

/// Returns one sentence for each thing that a survey of this node cannot see or use, such as a link's state.
std::vector<std::string> unseen_on_node(const RunOptions& options, const Layout& layout,
                                        const NodeResult& node);

/// Returns what `run --dry-run` prints, as text or JSON: the plan for this machine with a rank on each
/// visible GPU, its duration and its pinned memory. It creates no CUDA context and measures nothing. Throws
/// InputError where `run` would be refused.
std::string dry_run_text(measure::Machine& machine, const runner::NodeTask& task, const RunOptions& options);

/// Gives the task two callbacks that choose which low rates to measure again: `standouts` chooses those to
/// measure at once, and `retests` those to measure after a pause. `criteria` may be null.
void enable_remeasuring(runner::NodeTask& task, const std::shared_ptr<const check::Criteria>& criteria);

}  // namespace linksurvey::cli
