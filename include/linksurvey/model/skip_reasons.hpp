#pragma once

#include <string_view>

namespace linksurvey::inline model {

/// These words are in the reason of a test that was skipped because its NUMA node is empty. Only they tell
/// that from an allocation that is too small, since both have the cause `unavailable`. Stored files hold
/// them, so they must not change.
inline constexpr std::string_view empty_numa_node_words = "has no memory";

}  // namespace linksurvey::inline model
