#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "linksurvey/model/node.hpp"

namespace linksurvey::store {

/// Collects what several input files say besides their results: whether they are simulated, and which nodes
/// they expected.
class InputSummary {
 public:
  /// Records whether `file` holds simulated or real results. Throws InputError once both simulated and real
  /// results have been seen.
  void note_origin(bool simulated, const std::filesystem::path& file);

  /// Adds expected nodes. For a node that is already listed, a partition or reason that is not empty replaces
  /// the old one. If two jobs both got no result from the node, the time and the reason of the later job are
  /// kept.
  void expect(const std::vector<ExpectedNode>& nodes);

  bool simulated() const { return simulated_file_.has_value(); }

  /// Returns each expected node once, sorted by name with gpu9 before gpu10.
  std::vector<ExpectedNode> expected() const;

 private:
  std::optional<std::filesystem::path> simulated_file_;
  std::optional<std::filesystem::path> real_file_;
  std::map<std::string, ExpectedNode> expected_;
};

}  // namespace linksurvey::store
