#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::site {

enum class Purpose : std::uint8_t {
  survey,
  retry,     ///< Of nodes whose job was lost
  repeat,    ///< Of nodes that only their whole class showed to be suspect
  untested,  ///< They get no job
};
inline constexpr auto purpose_names =
    std::to_array<std::string_view>({"survey", "retry", "repeat", "untested"});

/// Nodes of one partition that are treated alike.
struct NodeGroup {
  Purpose purpose = Purpose::survey;
  std::string partition;
  std::vector<std::string> nodes;
  std::string first_job;  ///< The job that their runs are stored under, where that is an earlier one
  std::string reason;     ///< Why they are untested, or are submitted once more
};

}  // namespace linksurvey::site
