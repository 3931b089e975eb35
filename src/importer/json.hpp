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
  /// Whether the line can be part of it. A warning on standard error may come between its lines.
  static bool can_continue_with(std::string_view line);

  /// Takes the object's share off the line, and returns whether the object is whole. Throws DamagedLog.
  bool take(std::string_view& line);

  /// Fills in the call from the whole object. Throws DamagedLog.
  void parse(Call& call) const;

 private:
  std::string text_;
  int depth_ = 0;
  std::size_t values_ = 0;
};

/// Takes the line's next JSON string that is not a key off the line, and returns its text. Returns an empty
/// text and leaves the line empty if there is none.
std::string take_json_string(std::string_view& line);

}  // namespace linksurvey::importer
