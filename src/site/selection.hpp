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

/// Chooses the nodes to survey, as one group for each partition, with each node in one group. --reservation
/// and --constraint filter the nodes of a partition, but a node that was named with -w is always kept. Named
/// nodes that none of the partitions has form a last, untested group. Throws InputError for an unknown
/// partition, or if the filters leave no node.
std::vector<NodeGroup> select_nodes(const Cluster& cluster, const Settings& settings,
                                    const Selection& selection);

/// Moves each node of a job that its partition does not accept to the next partition that is up and has that
/// node. Nodes with no further partition are returned as the last group, which is untested for `reason`.
std::vector<NodeGroup> in_next_partition(const Cluster& cluster, const Settings& settings,
                                         const NodeGroup& job, const std::string& reason);

/// The reservations that the settings name, without those that Slurm does not have.
std::vector<const Reservation*> named_reservations(const Cluster& cluster, const Settings& settings);

/// Returns how many GPUs the node has: LINKSURVEY_GPUS if that is set, and otherwise the number that Slurm
/// lists.
int gpus_of(const Node& node, const Settings& settings);

/// Returns why a job cannot use this node, or empty text if it can. The node may be down, be outside the
/// user's --reservation or --constraint, have no GPU, or be in another reservation at some time between the
/// job's `start` and `end`, which are in seconds since 1970.
std::string node_obstacle(const Cluster& cluster, const Settings& settings, const std::string& name,
                          double start, double end);

}  // namespace linksurvey::site
