#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Classifies the reasons that Slurm gives for refusing a job or for keeping it pending. This file knows only
// Slurm's messages. It does not copy any of Slurm's admission rules.

namespace linksurvey::site {

/// What is wrong with a job, according to Slurm's message.
enum class Problem : std::uint8_t {
  none,             ///< It only has to wait its turn
  size,             ///< It asks for too many nodes, CPUs or GPUs
  time,             ///< Its time limit is too long
  memory,           ///< It asks for too much of each node's memory
  partition_limit,  ///< Size, time or memory; the scheduler says which one later
  shared_limit,     ///< A limit on all jobs together is used up, or is too small for it
  node,             ///< One of its nodes may have become unusable
  queue_full,       ///< No more jobs can be submitted now
  forbidden,        ///< No change to the job would help
  unclear,          ///< The cause may be its size or one of its nodes
};

struct Objection {
  Problem problem = Problem::none;
  std::string text;  ///< Slurm's message, with an explanation
};

/// Classifies the reason that squeue shows for a pending job.
Objection objection_of_pending(std::string_view reason);

/// Classifies the error message of sbatch. A refused job cannot wait, so the problem is never `none`, `node`
/// or `shared_limit`. An unknown message gives `unclear`.
Objection objection_of_refusal(std::string_view complaint);

}  // namespace linksurvey::site
