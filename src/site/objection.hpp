#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Reads why Slurm refuses a job or keeps it pending. Only Slurm's words are known here, and none of its
// rules.

namespace linksurvey::site {

/// What Slurm's words say is wrong with a job.
enum class Problem : std::uint8_t {
  none,             ///< It only has to wait its turn
  size,             ///< It has too many nodes, or too much of what they hold
  time,             ///< Its time limit is too long
  memory,           ///< It asks for too much of each node's memory
  partition_limit,  ///< One of those three. Slurm's scheduler will say which
  shared_limit,     ///< A limit on several jobs together. Others may have used it up, or it may be too small
  node,             ///< One of its nodes may have become unusable
  queue_full,       ///< No more jobs can be submitted now
  forbidden,        ///< No change to the job would help
  unclear,          ///< The cause may be its size or one of its nodes
};

struct Objection {
  Problem problem = Problem::none;
  std::string text;  ///< Slurm's words, and what they mean
};

/// Reads a job's reason in squeue.
Objection objection_of_pending(std::string_view reason);

/// Reads the complaint of sbatch.
Objection objection_of_refusal(std::string_view complaint);

}  // namespace linksurvey::site
