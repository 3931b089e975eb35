#pragma once

#include <filesystem>
#include <vector>

#include "linksurvey/model/node.hpp"

// A node is silent if a job expected it and got no result from it. An earlier run that passed must not hide
// that. So a merge records the time of that job in ExpectedNode::silent_since_unix_seconds, and only later
// runs count.

namespace linksurvey::store {

/// Identifies a run that one of the inputs holds.
struct KnownRun {
  std::string name;  ///< The node's name
  std::string run;   ///< The run's id
  double started_unix_seconds = 0;
};

/// Returns `expected`, with each node that has no run marked as silent. It is silent since the start of the
/// latest run of any node, or since now if there are no runs.
std::vector<ExpectedNode> mark_silent_if_no_run(std::vector<ExpectedNode> expected,
                                                const std::vector<KnownRun>& runs);

/// Returns the nodes whose latest result may have been in a damaged file, marked as silent since that file
/// was written.
/// - For a file named NODE.RUN.part, that is NODE. The list is empty if `runs` has the same run from another
///   input.
/// - For any other file, it is every node of `runs` whose latest run started before the file was written.
std::vector<ExpectedNode> silenced_by_damage(const std::filesystem::path& file,
                                             const std::vector<KnownRun>& runs);

}  // namespace linksurvey::store
