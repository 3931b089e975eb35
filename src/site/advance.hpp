#pragma once

#include <string>
#include <vector>

#include "job_plan.hpp"
#include "results_folder.hpp"

// Carries a submission on after its first jobs were queued. The merge job, or --wait, submits further jobs
// until no node needs one, and then writes the verdict.

namespace linksurvey::site {

/// Returns the options for more jobs in an existing folder. The `saved` options override survey.sbatch and
/// the environment. The exception is a setting that has no command-line option, such as LINKSURVEY_PMI, for
/// which the environment wins.
Options resumed_options(const Context& context, const Options& saved);

/// Removes the reservation from the options if it has ended or no longer exists, and tells the user. A list
/// of reservations is kept whole as long as one of them has not ended.
void forget_ended_reservation(const Context& context, const Cluster& cluster, Options& options);

/// Returns a planner whose time limits suit the node of `groups` that has the most GPUs. This also validates
/// the options for `linksurvey run`, and throws InputError if they are wrong.
Planner make_planner(const Context& context, Cluster cluster, const Settings& settings,
                     const ResultsFolder& folder, const std::vector<NodeGroup>& groups);

/// Moves a submission forward. While jobs are queued, it replaces those that would stay pending for ever.
/// Once all have ended, it submits the nodes that need another job. If a job is then left to wait for, it
/// queues a new merge job and returns true. Otherwise it cancels the pending merge and watch jobs, and
/// returns false. The caller must hold the folder's lock.
bool advance(const Context& context, ResultsFolder& folder);

/// Waits for the folder's jobs and shows their progress. It then prints the verdict on `only`, or on all
/// nodes if `only` is empty. If the merge job does not run, this process does that job's work. Returns the
/// verdict's exit status, or `exit_interrupted` after Ctrl-C.
int wait_for_verdict(const Context& context, ResultsFolder& folder, const std::vector<std::string>& only);

}  // namespace linksurvey::site
