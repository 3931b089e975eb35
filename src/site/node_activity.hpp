#pragma once

#include "linksurvey/site/context.hpp"

namespace linksurvey::site {

/// Whether this node runs a job other than ours, or a process that computes on a GPU. It asks only this node,
/// because all the nodes of a job run their epilogs at once. Each query gets `query_seconds`.
bool node_is_busy(const Context& context, double query_seconds);

}  // namespace linksurvey::site
