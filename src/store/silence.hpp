#pragma once

#include <filesystem>
#include <vector>

#include "linksurvey/model/node.hpp"

// A node's earlier pass must not stand for a later job that gave no result for it. A merge therefore records
// when such a job was, in ExpectedNode::silent_since_unix_seconds.

namespace linksurvey::store {

struct KnownRun {
  std::string name;
  std::string run;
  double started_unix_seconds = 0;
};

/// `expected`, where the nodes that have none of `runs` are silent since the last of those began.
std::vector<ExpectedNode> with_silent_nodes(std::vector<ExpectedNode> expected,
                                            const std::vector<KnownRun>& runs);

/// The nodes whose latest result a damaged file may have held. A part's name gives its node. A survey may
/// have held any node that has no run since the file was written.
std::vector<ExpectedNode> silenced_by_damage(const std::filesystem::path& file,
                                             const std::vector<KnownRun>& runs);

}  // namespace linksurvey::store
