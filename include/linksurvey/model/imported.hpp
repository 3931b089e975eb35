#pragma once

#include "linksurvey/model/node.hpp"

namespace linksurvey::inline model {

/// Stands for the chassis of an imported run, which no log names. That makes a hardware class of its own, so
/// no release ever pools another tool's figures with this program's.
inline constexpr std::string_view imported_system = "imported from nvbandwidth";

inline bool is_imported(const NodeRecord& node) { return node.system == imported_system; }

}  // namespace linksurvey::inline model
