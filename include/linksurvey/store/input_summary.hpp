#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "linksurvey/model/node.hpp"

namespace linksurvey::store {

/// What several files add up to, apart from their results.
class InputSummary {
 public:
  /// Throws InputError once both simulated and real results have been seen.
  void note_origin(bool simulated, const std::filesystem::path& file);

  /// A partition or reason that is known replaces the earlier one; an empty one does not.
  /// Of two silences the later stands, with its reason.
  void expect(const std::vector<ExpectedNode>& nodes);

  bool simulated() const { return simulated_file_.has_value(); }

  /// Each node once, in host order.
  std::vector<ExpectedNode> expected() const;

 private:
  std::optional<std::filesystem::path> simulated_file_;
  std::optional<std::filesystem::path> real_file_;
  std::map<std::string, ExpectedNode> expected_;
};

}  // namespace linksurvey::store
