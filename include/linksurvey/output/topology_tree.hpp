#pragma once

#include <string>

#include "linksurvey/model/layout.hpp"

namespace linksurvey::output {

/// Sockets, NUMA nodes, root ports, switches and GPUs, as lines for a terminal.
std::string topology_tree(const Layout& layout);

}  // namespace linksurvey::output
