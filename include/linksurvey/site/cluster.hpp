#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

// What Slurm says of its nodes. Its limits are not here: the controller learns them by submitting jobs.

namespace linksurvey::site {

struct Node {
  std::set<std::string> states;  ///< The base state and its flags, such as IDLE and DRAIN
  std::string reason;
  std::set<std::string> features;
  int gpus = 0;
  std::int64_t memory_mib = 0;  ///< What jobs may have

  /// Why no job would start on it, or empty.
  std::string obstacle() const;
  bool is_busy() const;
  /// Its only obstacle is that it has not answered Slurm, as in the first seconds after it is resumed.
  bool is_only_silent() const;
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
  std::int64_t start = 0;  ///< Seconds since 1970, as is the end
  std::int64_t end = 0;
};

/// For each node, the name of its island: the highest switch above it, or its block. Slurm does not let a job
/// span two trees of switches, and restricts jobs that span blocks.
using Islands = std::map<std::string, std::string>;

struct Cluster {
  std::map<std::string, Node> nodes;
  std::vector<Partition> partitions;
  std::vector<Reservation> reservations;
  std::map<std::string, Islands> topologies;  ///< By `Partition::topology`

  const Partition* find_partition(const std::string& name) const;
  /// Empty where Slurm has no topology for that node.
  std::string island_of(const Partition& partition, const std::string& node) const;
};

}  // namespace linksurvey::site
