#pragma once

#include <string>
#include <vector>

#include "linksurvey/site/cluster.hpp"
#include "linksurvey/site/node_group.hpp"
#include "linksurvey/site/request.hpp"

namespace linksurvey::site {

struct Selection {
  std::vector<std::string> partitions;  ///< Empty for any
  std::vector<std::string> nodes;       ///< Empty for all of those partitions
  std::vector<std::string> excluded;
};

/// A group for each partition, with each node once. The request's reservation and constraint narrow a
/// partition, but never drop a node that was named. Throws InputError for what Slurm does not have.
std::vector<NodeGroup> select_nodes(const Cluster& cluster, const Selection& selection,
                                    const Request& request);

/// The request's reservations. Throws InputError for one that Slurm does not have.
std::vector<const Reservation*> named_reservations(const Cluster& cluster, const Request& request);

int gpus_of(const Node& node, const Request& request);

/// Why a job of that length which names this node would never start, or empty.
std::string node_obstacle(const Cluster& cluster, const Request& request, const std::string& name,
                          std::int64_t job_minutes);

}  // namespace linksurvey::site
