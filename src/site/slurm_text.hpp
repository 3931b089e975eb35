#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/site/slurm.hpp"

// Parses the output of Slurm's commands. They must print times in seconds since 1970 (SLURM_TIME_FORMAT=%s).

namespace linksurvey::site {

/// These read the output of `scontrol show nodes`, `partitions`, `reservations` and `topology`.
std::map<std::string, Node> parse_nodes(std::string_view text);
std::vector<Partition> parse_partitions(std::string_view text);
std::vector<Reservation> parse_reservations(std::string_view text);
Islands parse_topology(std::string_view text);

/// Reads `scontrol --details show job`. Throws InputError if that describes no job.
Allocation parse_allocation(std::string_view text);

/// The format of squeue that `parse_queue` reads: id, state, reason, time limit and comment. The tasks of an
/// array share one id.
inline constexpr std::string_view queue_format = "%F|%T|%r|%l|%k";
Queue parse_queue(std::string_view text);

/// Splits a line at '|' into exactly `count` fields. The last field gets the rest of the line, and missing
/// fields are empty.
std::vector<std::string> split_fields(std::string_view line, std::size_t count);

/// Counts the GPUs in a GRES list. For example, "gpu:a100:4(IDX:0-1,3-4),gpu:t4:1,nic:2" has 5.
int count_gpus(std::string_view gres);

}  // namespace linksurvey::site
