#pragma once

#include <string>
#include <vector>

#include "linksurvey/model/layout.hpp"

namespace linksurvey::output {

/// Draws the machine as a tree of text: its sockets, NUMA nodes, root ports, switches and GPUs.
std::string topology_tree(const Layout& layout);

/// Lists the notes under the heading "What cannot be seen or used from here". It is empty if there are none.
std::string notes_text(const std::vector<std::string>& notes);

}  // namespace linksurvey::output
