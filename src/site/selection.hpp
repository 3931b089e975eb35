#pragma once

#include <string>
#include <vector>

#include "linksurvey/site/cluster.hpp"
#include "node_group.hpp"
#include "settings.hpp"

namespace linksurvey::site {

struct Selection {
  std::vector<std::string> nodes;  ///< Empty for all nodes of the settings' partitions
  std::vector<std::string> excluded;
};

/// A group for each partition, with each node once. The reservation and the constraint narrow a partition,
/// but never drop a node that was named. Throws InputError for what Slurm does not have.
std::vector<NodeGroup> select_nodes(const Cluster& cluster, const Settings& settings,
                                    const Selection& selection);

/// Moves the nodes of a job that its partition does not take to the next partition that has them. The nodes
/// that have no such partition are returned as untested, for that reason.
std::vector<NodeGroup> in_next_partition(const Cluster& cluster, const Settings& settings,
                                         const NodeGroup& job, const std::string& reason);

/// Those of the settings' reservations that Slurm has.
std::vector<const Reservation*> named_reservations(const Cluster& cluster, const Settings& settings);

int gpus_of(const Node& node, const Settings& settings);

/// Why a job that names this node, and would run from `start` to `end`, cannot have it. Empty if it can.
std::string node_obstacle(const Cluster& cluster, const Settings& settings, const std::string& name,
                          double start, double end);

}  // namespace linksurvey::site
