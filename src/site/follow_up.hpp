#pragma once

#include <vector>

#include "job_list.hpp"
#include "judge.hpp"
#include "linksurvey/site/slurm.hpp"

namespace linksurvey::site {

/// What is still to do for the jobs that have ended: preempted jobs again, lost jobs in smaller pieces, nodes
/// that lost a job by themselves as untested, one repeat of suspects that have had none, and deferred nodes.
std::vector<NodeGroup> follow_up(const Cluster& cluster, const Queue& queue,
                                 const std::vector<ListedJob>& jobs, const Verdicts& verdicts);

}  // namespace linksurvey::site
