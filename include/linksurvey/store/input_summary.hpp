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

  /// Adds expected nodes. If a node is already listed, its two entries are joined. The new partition and the
  /// new reason replace the old ones, unless they are empty. The later `silent_since_unix_seconds` is kept.
  /// If the old entry has that later time, it also keeps its reason, if it has one.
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
