#pragma once

#include <cstdint>

#include "settings.hpp"

namespace linksurvey::site {

/// How long a job and its steps may take.
struct Timing {
  double planned_seconds = 0;  ///< The planned duration of one node's survey
  int timeout_seconds = 60;
  int parallel = 64;           ///< Nodes that a job surveys at a time without MPI
  int fixed_step_seconds = 0;  ///< The site's time limit for a step, or 0

  /// Returns a generous time for a job step in which nothing goes wrong: twice the planned time, plus 60 s.
  std::int64_t healthy_seconds() const;
  /// Returns the time limit of a job step. Unless the site has set one, it is the healthy time, plus two
  /// timeouts for MPI's start, plus one timeout for each GPU. A survey of 12 s on 8 GPUs gets 84 + 10 * 60 =
  /// 684 s.
  std::int64_t step_seconds(int gpus) const;
  /// Returns the time limit of a job with this many nodes, and `gpus` on its largest node. It is enough for
  /// the survey, a repeat of every node and the merge, even if two job steps run into their limit. With a
  /// step limit of 684 s, a job of up to `parallel` nodes gets 2 * 684 s, rounded up to 23 minutes, plus 5.
  std::int64_t job_minutes(int gpus, std::int64_t nodes) const;
  /// Returns the shortest time limit under which the planned survey, with no repeat, ends before Slurm warns
  /// the job of that limit.
  std::int64_t least_job_minutes() const;
};

/// Returns how long before its time limit a job is told to save what it has and to conclude. That is 90 s, or
/// a sixth of the limit if that is less: a job of 3 minutes is warned 30 s early.
std::int64_t warning_seconds(std::int64_t job_minutes);

/// Gets the planned duration from `linksurvey run --dry-run` on a simulated node with this many GPUs, so no
/// real GPU is touched. Throws InputError for options, criteria or a scenario that the jobs could not use.
Timing plan_timing(const Context& context, const Settings& settings, int gpus);

}  // namespace linksurvey::site
