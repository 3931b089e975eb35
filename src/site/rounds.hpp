#pragma once

#include <string>
#include <vector>

#include "job_plan.hpp"
#include "results_folder.hpp"

// A round is one set of jobs for a folder. The first is submitted by the user, and the next by the merge job
// of the round before or by --wait.

namespace linksurvey::site {

/// The options of a folder that exists. `saved` overrides the site's file, and the environment too where
/// there is an option for the setting.
Options resumed_options(const Context& context, const Options& saved);

/// Drops a saved reservation that Slurm no longer has, and says so.
void forget_ended_reservation(const Context& context, const Cluster& cluster, Options& options);

/// Also checks the options of `linksurvey run`.
Planner make_planner(const Context& context, Cluster cluster, const Settings& settings,
                     const ResultsFolder& folder, const std::vector<NodeGroup>& groups);

/// Replaces the jobs that would be pending for ever or, once all jobs have ended, follows them up. Returns
/// false if no job is left to wait for. The caller holds the folder's lock.
bool advance(const Context& context, ResultsFolder& folder);

/// Shows the progress of the folder's jobs, does the merge job's work where that job does not, and ends with
/// the verdict on `only`, or on all nodes if that is empty.
int wait_for_verdict(const Context& context, ResultsFolder& folder, const std::vector<std::string>& only);

}  // namespace linksurvey::site
