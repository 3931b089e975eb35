#pragma once

#include <cstdint>

#include "settings.hpp"

namespace linksurvey::site {

/// How long a job and its steps may take.
struct Timing {
  double planned_seconds = 0;  ///< Of one node's survey
  int timeout_seconds = 60;
  int parallel = 64;           ///< Nodes that a job repeats at a time
  int fixed_step_seconds = 0;  ///< The site's own limit of a step, or 0

  /// Ample for a step in which nothing goes wrong.
  std::int64_t healthy_seconds() const;
  /// Also covers the deadlines of MPI's start, and one for each GPU.
  std::int64_t step_seconds(int gpus) const;
  /// Covers one step that goes wrong, a repeat of all the nodes with one more such step, and the merge.
  std::int64_t job_minutes(int gpus, std::int64_t nodes) const;
  /// The shortest time limit in which one survey ends before Slurm's warning.
  std::int64_t least_job_minutes() const;
};

/// How long before its time limit a job is told to save what it has and to conclude.
std::int64_t warning_seconds(std::int64_t job_minutes);

/// Has `linksurvey run` plan the survey of a simulated node with that many GPUs, so no GPU is touched. Throws
/// InputError for options, criteria or a scenario that the jobs could not use.
Timing plan_timing(const Context& context, const Settings& settings, int gpus);

}  // namespace linksurvey::site
