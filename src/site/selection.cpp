#include "linksurvey/site/selection.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "constraint.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

/// A guess, since accounts have parents. So it only orders the partitions, and sbatch has the last word.
bool seems_open(const Partition& partition, const Cluster& cluster, const Request& request) {
  const std::string named = request.option("account");
  const std::string account = named.empty() ? cluster.default_account : named;
  const bool in_group =
      partition.allowed_groups.empty() ||
      std::ranges::find_first_of(request.groups, partition.allowed_groups) != request.groups.end();
  return (request.is_root || (in_group && !partition.root_only)) &&
         (partition.allowed_accounts.empty() ||
          std::ranges::count(partition.allowed_accounts, account) > 0) &&
         std::ranges::count(partition.denied_accounts, account) == 0 &&
         (!partition.needs_reservation || !request.option("reservation").empty());
}

/// A node is surveyed in the first of these that has it.
std::vector<const Partition*> candidate_partitions(const Cluster& cluster, const Selection& selection,
                                                   const Request& request) {
  std::vector<const Partition*> candidates;
  for (const std::string& name : selection.partitions) {
    const Partition* partition = cluster.find_partition(name);
    if (partition == nullptr || partition->nodes.empty())
      throw InputError("Slurm has no nodes in a partition named " + name);
    candidates.push_back(partition);
  }
  const bool any = candidates.empty();
  if (any) {
    for (const Partition& partition : cluster.partitions) candidates.push_back(&partition);
  }
  std::ranges::stable_sort(candidates, {}, [&](const Partition* partition) {
    return std::tuple(partition->state != "UP", any && !seems_open(*partition, cluster, request),
                      any && partition->hidden);
  });
  return candidates;
}

/// Which of the request's reservation and constraint leaves the node out, or empty.
std::string outside_request(const Cluster& cluster, const Request& request, const std::string& name) {
  const std::vector<const Reservation*> reservations = named_reservations(cluster, request);
  bool reserved = reservations.empty();
  for (const Reservation* reservation : reservations)
    reserved = reserved || reservation->nodes.empty() || reservation->nodes.contains(name);
  if (!reserved) return "not in the reservation " + request.option("reservation");
  const std::string constraint = request.option("constraint");
  const auto node = cluster.nodes.find(name);
  if (node != cluster.nodes.end() && !meets_constraint(node->second.features, constraint))
    return "it does not meet the constraint " + constraint;
  return "";
}

}  // namespace

std::vector<const Reservation*> named_reservations(const Cluster& cluster, const Request& request) {
  std::vector<const Reservation*> named;
  for (const std::string& name : split(request.option("reservation"), ",")) {
    const auto found = std::ranges::find(cluster.reservations, name, &Reservation::name);
    if (found == cluster.reservations.end() || found->end <= request.now)
      throw InputError("Slurm has no reservation named " + name +
                       ": name another, or none with --reservation=");
    named.push_back(&*found);
  }
  return named;
}

std::vector<NodeGroup> select_nodes(const Cluster& cluster, const Selection& selection,
                                    const Request& request) {
  const std::set<std::string> named(selection.nodes.begin(), selection.nodes.end());
  std::set<std::string> placed(selection.excluded.begin(), selection.excluded.end());
  std::vector<NodeGroup> groups;
  std::string narrowed;
  for (const Partition* partition : candidate_partitions(cluster, selection, request)) {
    NodeGroup group{.partition = partition->name};
    for (const std::string& name : partition->nodes) {
      if ((!named.empty() && !named.contains(name)) || !placed.insert(name).second) continue;
      const std::string outside = named.empty() ? outside_request(cluster, request, name) : "";
      if (outside.empty()) {
        group.nodes.push_back(name);
      } else {
        narrowed = fmt::format("{}: {}", name, outside);
      }
    }
    std::ranges::sort(group.nodes, host_before);
    if (!group.nodes.empty()) groups.push_back(std::move(group));
  }
  NodeGroup unknown{.purpose = Purpose::untested, .reason = "Slurm has no such node"};
  if (!selection.partitions.empty())
    unknown.reason += fmt::format(" in {}", fmt::join(selection.partitions, ","));
  for (const std::string& name : selection.nodes) {
    if (!placed.contains(name)) unknown.nodes.push_back(name);
  }
  if (!unknown.nodes.empty()) groups.push_back(std::move(unknown));
  if (groups.empty() && !narrowed.empty())
    throw InputError("no node is left to survey; for example, " + narrowed);
  return groups;
}

int gpus_of(const Node& node, const Request& request) {
  return request.unmanaged_gpus > 0 ? request.unmanaged_gpus : node.gpus;
}

std::string node_obstacle(const Cluster& cluster, const Request& request, const std::string& name,
                          std::int64_t job_minutes) {
  const auto node = cluster.nodes.find(name);
  if (node == cluster.nodes.end()) return "Slurm has no such node";
  if (std::string state = node->second.obstacle(); !state.empty()) return state;
  if (std::string outside = outside_request(cluster, request, name); !outside.empty()) return outside;
  if (gpus_of(node->second, request) == 0) return "Slurm lists no GPU on it";
  // The node's state shows a reservation only while the node is idle, and only once that has begun.
  if (!request.option("reservation").empty()) return "";
  for (const Reservation& reservation : cluster.reservations) {
    if (!reservation.nodes.contains(name) || reservation.end <= request.now) continue;
    if (reservation.start <= request.now) return "in the reservation " + reservation.name;
    if (reservation.start < request.now + 60 * job_minutes)
      return "the reservation " + reservation.name + " starts before the job's time limit would end";
  }
  // With PrivateData, other users' reservations are not listed.
  const std::set<std::string>& states = node->second.states;
  return states.contains("RESERVED") || states.contains("MAINTENANCE") ? "in a reservation" : "";
}

}  // namespace linksurvey::site
