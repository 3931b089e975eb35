#pragma once

#include <vector>

#include "linksurvey/site/cluster.hpp"
#include "linksurvey/site/job_list.hpp"
#include "linksurvey/site/verdicts.hpp"

namespace linksurvey::site {

/// What is still to do for the jobs that have ended: lost jobs in smaller pieces, nodes that lost a job by
/// themselves as untested, one repeat of suspects that have had none, and deferred nodes.
std::vector<NodeGroup> follow_up(const Cluster& cluster, const std::vector<ListedJob>& jobs,
                                 const Verdicts& verdicts);

/// The nodes of the jobs that have not ended.
std::vector<std::string> queued_nodes(const Cluster& cluster, const std::vector<ListedJob>& jobs);

}  // namespace linksurvey::site
