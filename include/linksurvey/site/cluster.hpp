#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

// The nodes, partitions and reservations that Slurm reports. Limits such as MaxNodes are not read: the
// controller finds them out by submitting jobs.

namespace linksurvey::site {

struct Node {
  std::set<std::string> states;  ///< The base state and its flags, such as IDLE and DRAIN
  std::string reason;
  std::set<std::string> features;
  int gpus = 0;
  std::int64_t memory_mib = 0;  ///< The memory that is available to jobs

  /// Why Slurm would not start a job on this node, such as "drained: bad DIMM". Empty if it would.
  std::string obstacle() const;
  /// Whether a job is using all or part of the node.
  bool is_busy() const;
  /// Whether the node is usable except that it is not responding. This is normal in the first seconds after
  /// it is resumed.
  bool is_only_not_responding() const;
};

struct Partition {
  std::string name;
  std::string state;
  std::set<std::string> nodes;
  bool hidden = false;
  std::string topology;  ///< Empty for the cluster's default
};

struct Reservation {
  std::string name;
  std::set<std::string> nodes;
  std::int64_t start = 0;  ///< `start` and `end` are in seconds since 1970
  std::int64_t end = 0;
};

/// Maps each node to its island, which is the highest switch above it, or its block. A job should stay on one
/// island: Slurm does not let a job span two switch trees, and restricts jobs that span blocks.
using Islands = std::map<std::string, std::string>;

struct Cluster {
  std::map<std::string, Node> nodes;
  std::vector<Partition> partitions;
  std::vector<Reservation> reservations;
  std::map<std::string, Islands> topologies;  ///< By `Partition::topology`

  /// Returns null if Slurm has no such partition.
  const Partition* find_partition(const std::string& name) const;
  /// Returns the node's island in the topology of this partition, or empty text if it has none.
  std::string island_of(const Partition& partition, const std::string& node) const;
};

}  // namespace linksurvey::site
