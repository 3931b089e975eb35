#pragma once

#include <vector>

#include "job_list.hpp"
#include "judge.hpp"
#include "linksurvey/site/slurm.hpp"

namespace linksurvey::site {

/// Decides which nodes need another job, now that their jobs have ended:
/// - The nodes of a preempted job are submitted again.
/// - A lost job, which is one that ended without a result, is submitted again in smaller pieces.
/// - The node of a lost job that had only one node is untested.
/// - A node that looks slow against the whole fleet is repeated once.
/// - Nodes that did not fit in the queue are submitted now.
std::vector<NodeGroup> follow_up(const Cluster& cluster, const Queue& queue,
                                 const std::vector<ListedJob>& jobs, const Verdicts& verdicts);

}  // namespace linksurvey::site
