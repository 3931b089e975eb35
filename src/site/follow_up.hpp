#pragma once

#include <vector>

#include "job_list.hpp"
#include "judge.hpp"
#include "linksurvey/site/slurm.hpp"

namespace linksurvey::site {

/// Decides which nodes need another job, now that their jobs have ended:
/// - The nodes of a preempted job are submitted again.
/// - A lost job, which is one that ended without a result, is submitted again in smaller pieces.
/// - The nodes of a lost job are returned as untested if it had only one node, or if retries keep being lost.
/// - A node that has an unconfirmed rate, or that failed in its only run, is repeated once.
/// - Nodes that did not fit in the queue are submitted now.
std::vector<NodeGroup> follow_up(const Cluster& cluster, const Queue& queue,
                                 const std::vector<ListedJob>& jobs, const Verdicts& verdicts);

}  // namespace linksurvey::site
