#include "selection.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "constraint.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

/// Returns the partitions that the user named, or else all partitions, in order of preference. A node is
/// surveyed in the first one that has it and accepts the job. Partitions that are not up come last. If the
/// user named none, hidden partitions come after visible ones. Throws InputError for a name that has no
/// nodes.
std::vector<const Partition*> candidate_partitions(const Cluster& cluster, const Settings& settings) {
  std::vector<const Partition*> candidates;
  for (const std::string& name : settings.partitions) {
    const Partition* partition = cluster.find_partition(name);
    if (partition == nullptr || partition->nodes.empty())
      throw InputError("Slurm has no nodes in a partition named " + name);
    if (std::ranges::count(candidates, partition) == 0) candidates.push_back(partition);
  }
  const bool none_named = candidates.empty();
  if (none_named) {
    for (const Partition& partition : cluster.partitions) candidates.push_back(&partition);
  }
  // False sorts before true, so partitions that are up come first, and among those the visible ones.
  std::ranges::stable_sort(candidates, {}, [&](const Partition* partition) {
    return std::pair(partition->state != "UP", none_named && partition->hidden);
  });
  return candidates;
}

/// Why --reservation or --constraint excludes the node. Empty if neither does.
std::string outside_request(const Cluster& cluster, const Settings& settings, const std::string& name) {
  const std::vector<const Reservation*> reservations = named_reservations(cluster, settings);
  // A reservation that lists no nodes does not restrict them.
  const auto has_node = [&](const Reservation* reservation) {
    return reservation->nodes.empty() || reservation->nodes.contains(name);
  };
  if (!reservations.empty() && std::ranges::none_of(reservations, has_node))
    return "not in the reservation " + settings.reservation;
  const auto node = cluster.nodes.find(name);
  if (node != cluster.nodes.end() && !meets_constraint(node->second.features, settings.constraint))
    return "it does not meet the constraint " + settings.constraint;
  return "";
}

}  // namespace

std::vector<const Reservation*> named_reservations(const Cluster& cluster, const Settings& settings) {
  std::vector<const Reservation*> named;
  for (const std::string& name : split(settings.reservation, ",")) {
    const auto found = std::ranges::find(cluster.reservations, name, &Reservation::name);
    if (found != cluster.reservations.end()) named.push_back(&*found);
  }
  return named;
}

std::vector<NodeGroup> select_nodes(const Cluster& cluster, const Settings& settings,
                                    const Selection& selection) {
  const std::set<std::string> named(selection.nodes.begin(), selection.nodes.end());
  // This set holds the nodes that are excluded, or that an earlier partition has taken or filtered out.
  std::set<std::string> decided(selection.excluded.begin(), selection.excluded.end());
  std::vector<NodeGroup> groups;
  std::string last_filtered_out;  // A node and the reason, as an example for the error below
  for (const Partition* partition : candidate_partitions(cluster, settings)) {
    NodeGroup group{.partition = partition->name};
    for (const std::string& name : partition->nodes) {
      if (!named.empty() && !named.contains(name)) continue;
      if (decided.contains(name)) continue;
      decided.insert(name);
      // --reservation and --constraint do not filter nodes that the user named.
      const std::string outside = named.empty() ? outside_request(cluster, settings, name) : "";
      if (outside.empty()) {
        group.nodes.push_back(name);
      } else {
        last_filtered_out = fmt::format("{}: {}", name, outside);
      }
    }
    std::ranges::sort(group.nodes, host_before);
    if (!group.nodes.empty()) groups.push_back(std::move(group));
  }
  NodeGroup unknown{.purpose = Purpose::untested, .reason = "Slurm has no such node"};
  if (!settings.partitions.empty())
    unknown.reason += fmt::format(" in {}", fmt::join(settings.partitions, ","));
  for (const std::string& name : selection.nodes) {
    if (!decided.contains(name)) unknown.nodes.push_back(name);
  }
  if (!unknown.nodes.empty()) groups.push_back(std::move(unknown));
  if (groups.empty() && !last_filtered_out.empty())
    throw InputError("no node is left to survey; for example, " + last_filtered_out);
  return groups;
}

std::vector<NodeGroup> in_next_partition(const Cluster& cluster, const Settings& settings,
                                         const NodeGroup& job, const std::string& reason) {
  std::vector<NodeGroup> groups;
  std::vector<std::string> left = job.nodes;
  bool is_after_job_partition = false;
  for (const Partition* partition : candidate_partitions(cluster, settings)) {
    if (is_after_job_partition && partition->state == "UP") {
      const auto has_node = [&](const std::string& name) { return partition->nodes.contains(name); };
      NodeGroup moved = job.with({});
      moved.partition = partition->name;
      std::ranges::copy_if(left, std::back_inserter(moved.nodes), has_node);
      std::erase_if(left, has_node);
      if (!moved.nodes.empty()) groups.push_back(std::move(moved));
    }
    if (partition->name == job.partition) is_after_job_partition = true;
  }
  if (!left.empty())
    groups.push_back(
        {.purpose = Purpose::untested, .partition = job.partition, .nodes = left, .reason = reason});
  return groups;
}

int gpus_of(const Node& node, const Settings& settings) {
  return settings.unmanaged_gpus > 0 ? settings.unmanaged_gpus : node.gpus;
}

std::string node_obstacle(const Cluster& cluster, const Settings& settings, const std::string& name,
                          double start, double end) {
  const auto node = cluster.nodes.find(name);
  if (node == cluster.nodes.end()) return "Slurm has no such node";
  if (std::string state = node->second.obstacle(); !state.empty()) return state;
  if (std::string outside = outside_request(cluster, settings, name); !outside.empty()) return outside;
  if (gpus_of(node->second, settings) == 0) return "Slurm lists no GPU on it";
  // The job runs inside the user's own reservation, so the checks for other reservations do not apply.
  if (!settings.reservation.empty()) return "";
  // Look at the reservations themselves. The node's state shows one only after it has begun, and only while
  // the node is idle.
  for (const Reservation& reservation : cluster.reservations) {
    if (!reservation.nodes.contains(name) || reservation.end <= start) continue;
    if (reservation.start <= start) return "in the reservation " + reservation.name;
    if (reservation.start < end)
      return "the reservation " + reservation.name + " starts before the job would end";
  }
  // With PrivateData, Slurm does not list other users' reservations, so only the state shows them.
  const std::set<std::string>& states = node->second.states;
  return states.contains("RESERVED") || states.contains("MAINTENANCE") ? "in a reservation" : "";
}

}  // namespace linksurvey::site
