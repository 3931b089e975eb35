#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::site {

/// The settings that decide how long a job may take.
struct Timing {
  double planned_seconds = 0;  ///< Of one node's survey
  int timeout_seconds = 60;
  int parallel = 64;           ///< Nodes that a job repeats at a time
  int fixed_step_seconds = 0;  ///< The site's own limit of a step, or 0

  /// Ample for a step in which nothing goes wrong.
  std::int64_t healthy_seconds() const;
  /// Also covers the deadlines of MPI's start, and one for each GPU.
  std::int64_t step_seconds(int gpus) const;
  /// One step that goes wrong, all the nodes repeated with one more such step, and time to merge.
  std::int64_t job_minutes(int gpus, std::int64_t nodes) const;
};

/// Reads the output of `run --dry-run --json`. Throws InputError.
double parse_planned_seconds(std::string_view json);

/// Who submits, and with which options.
struct Request {
  std::vector<std::string> sbatch_options;  ///< Each as --NAME or --NAME=VALUE; a later one overrides
  std::vector<std::string> groups;
  bool is_root = false;
  int unmanaged_gpus = 0;  ///< On each node, where Slurm does not manage them
  std::int64_t job_nodes = 64;
  std::string merge_partitions;
  Timing timing;
  std::int64_t now = 0;

  /// Empty where it is not given.
  std::string option(std::string_view name) const;
};

}  // namespace linksurvey::site
