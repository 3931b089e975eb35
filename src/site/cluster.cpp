#include "linksurvey/site/cluster.hpp"

#include <algorithm>
#include <array>

namespace linksurvey::site {
namespace {

/// The states in which Slurm starts no job on a node, each with the word that messages use for it.
constexpr auto unusable_states =
    std::to_array<std::pair<const char*, const char*>>({{"INVALID_REG", "invalid"},
                                                        {"DOWN", "down"},
                                                        {"DRAIN", "drained"},
                                                        {"FAIL", "failing"},
                                                        {"FUTURE", "future"},
                                                        {"REBOOT_ISSUED", "rebooting"},
                                                        {"REBOOT_REQUESTED", "about to reboot"},
                                                        {"UNKNOWN", "never registered"}});
constexpr const char* not_responding = "not responding";

}  // namespace

std::string Node::obstacle() const {
  for (const auto& [state, words] : unusable_states) {
    if (states.contains(state)) return words + (reason.empty() ? "" : ": " + reason);
  }
  // A node that is off to save power does not respond, but Slurm powers it up for a job.
  const bool saves_power =
      states.contains("POWERED_DOWN") || states.contains("POWERING_UP") || states.contains("POWERING_DOWN");
  if (states.contains("NOT_RESPONDING") && !saves_power) return not_responding;
  return "";
}

bool Node::is_busy() const { return states.contains("ALLOCATED") || states.contains("MIXED"); }

bool Node::is_only_not_responding() const { return obstacle() == not_responding; }

const Partition* Cluster::find_partition(const std::string& name) const {
  const auto found = std::ranges::find(partitions, name, &Partition::name);
  return found == partitions.end() ? nullptr : &*found;
}

std::string Cluster::island_of(const Partition& partition, const std::string& node) const {
  const auto islands = topologies.find(partition.topology);
  if (islands == topologies.end()) return "";
  const auto island = islands->second.find(node);
  return island == islands->second.end() ? "" : island->second;
}

}  // namespace linksurvey::site
