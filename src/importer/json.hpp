#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/importer/calls.hpp"

namespace linksurvey::importer {

/// Collects the object that follows the key "nvbandwidth", line by line. It checks the object's depth and
/// size before any of it is parsed, because a parsed value takes many times the memory of its text.
class JsonObject {
 public:
  /// Whether the line can be part of the object, judged by how it starts. A warning on standard error may
  /// come between the object's lines. The line must not be empty.
  static bool can_continue_with(std::string_view line);

  /// Moves text from the start of the line into the object, up to the object's closing brace. Returns whether
  /// that brace has come. Throws DamagedLog if the object is over a limit.
  bool take(std::string_view& line);

  /// Fills in the call from the whole object. Throws DamagedLog.
  void parse(Call& call) const;

 private:
  std::string text_;
  int depth_ = 0;
  std::size_t values_ = 0;
};

/// Takes the next string value off a line of JSON, and returns it decoded. `"stdout": "abc", "rc": 0` gives
/// "abc", and leaves `, "rc": 0`. Keys, empty strings and damaged strings are passed over. If no value is
/// left, both the result and the line are empty.
std::string take_json_string(std::string_view& line);

}  // namespace linksurvey::importer
