#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::site {

/// Why a group of nodes gets a job, or that it gets none.
enum class Purpose : std::uint8_t {
  survey,    ///< The user has submitted them
  retry,     ///< Their job was lost or preempted
  repeat,    ///< They look slow only when compared with the nodes of other jobs
  untested,  ///< They get no job
};
inline constexpr auto purpose_names =
    std::to_array<std::string_view>({"survey", "retry", "repeat", "untested"});

/// Nodes of one partition that are treated alike.
struct NodeGroup {
  Purpose purpose = Purpose::survey;
  std::string partition;
  std::vector<std::string> nodes;
  std::string first_job;  ///< If set, their runs are stored under this earlier job
  std::string reason;     ///< Why they are untested, or are submitted once more

  /// A copy of this group with only these nodes.
  NodeGroup with(std::vector<std::string> some) const {
    return {purpose, partition, std::move(some), first_job, reason};
  }
};

/// Splits the nodes, in order, into at most `count` lists whose lengths differ by at most one. For example, 7
/// nodes and a count of 3 give lists of 3, 2 and 2.
inline std::vector<std::vector<std::string>> split_evenly(const std::vector<std::string>& nodes,
                                                          std::size_t count) {
  std::vector<std::vector<std::string>> lists(std::min(count, nodes.size()));
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    // A node that is 40% of the way through the nodes goes to the list that is 40% of the way through the
    // lists.
    const std::size_t list = index * lists.size() / nodes.size();
    lists[list].push_back(nodes[index]);
  }
  return lists;
}

}  // namespace linksurvey::site
