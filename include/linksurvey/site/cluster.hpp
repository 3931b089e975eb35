#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace linksurvey::site {

/// Small enough to add to and multiply by any real count.
inline constexpr std::int64_t unlimited = std::numeric_limits<std::int32_t>::max();

/// What Slurm's commands printed, with times in seconds since 1970. jobscripts/queue.sh has the commands.
struct SlurmText {
  std::string nodes;
  std::string partitions;
  std::string reservations;
  std::string config;
  std::string qos;
  std::string associations;
  std::string default_account;
  std::string queue;
};

struct Node {
  std::set<std::string> states;  ///< The base state and its flags, such as IDLE and DRAIN
  std::string reason;
  std::set<std::string> features;
  int gpus = 0;
  std::int64_t cpus = 0;
  std::int64_t memory_mib = 0;  ///< What jobs may have

  /// Why no job would start on it, or empty.
  std::string obstacle() const;
  bool is_busy() const;
};

/// What a partition, a QOS or an association allows.
struct Limits {
  std::int64_t nodes = unlimited;
  std::int64_t gpus = unlimited;
  std::int64_t cpus = unlimited;
  std::int64_t memory_mib = unlimited;
  std::int64_t memory_mib_per_node = unlimited;
  std::int64_t memory_mib_per_cpu = unlimited;
  std::int64_t minutes = unlimited;
  std::int64_t submitted_jobs = unlimited;

  void tighten(const Limits& other);
};

struct Partition {
  std::string name;
  std::string state;
  std::set<std::string> nodes;
  bool hidden = false;
  bool root_only = false;
  bool needs_reservation = false;
  std::vector<std::string> allowed_groups;  ///< Empty for all, as is the next
  std::vector<std::string> allowed_accounts;
  std::vector<std::string> denied_accounts;
  std::string qos;
  Limits limits;
};

struct Reservation {
  std::string name;
  std::set<std::string> nodes;
  std::int64_t start = 0;
  std::int64_t end = 0;
};

/// One of the user's own.
struct Association {
  std::string account;
  std::string partition;
  std::string default_qos;
  Limits limits;
};

/// One of the user's jobs. Slurm forgets a job some minutes after its end.
struct QueuedJob {
  std::string id;
  std::string state;
  std::string reason;
  std::string comment;

  bool has_ended() const;
};

struct Cluster {
  std::map<std::string, Node> nodes;
  std::vector<Partition> partitions;
  std::vector<Reservation> reservations;
  std::map<std::string, Limits> qos;
  std::vector<Association> associations;
  std::string default_account;
  std::vector<QueuedJob> queue;
  std::int64_t max_array_size = 0;

  const Partition* find_partition(const std::string& name) const;
  const QueuedJob* find_job(const std::string& id) const;

  /// The tightest of all that apply. Either name may be empty, for the user's default.
  Limits limits_of(const Partition& partition, const std::string& account, const std::string& job_qos) const;
};

Cluster parse_cluster(const SlurmText& text);

}  // namespace linksurvey::site
