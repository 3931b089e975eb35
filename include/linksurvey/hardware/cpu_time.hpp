#pragma once

#include <filesystem>
#include <vector>

#include "linksurvey/hardware/topology.hpp"

namespace linksurvey::hardware {

/// Returns, for each socket, the processor time that all processes have used since boot. It comes from
/// /proc/stat, which needs no root and includes other users and containers. The result is empty if that file
/// cannot be read, or shows only zeros. `root` is the folder that holds proc/.
std::vector<double> busy_seconds_by_socket(const Topology& topology, const std::filesystem::path& root = "/");

/// The processor time that all threads of this process have used.
double own_cpu_seconds();

}  // namespace linksurvey::hardware
