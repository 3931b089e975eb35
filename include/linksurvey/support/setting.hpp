#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::inline support {

inline constexpr std::size_t max_config_bytes = 4 * mib;

/// One value of a TOML file, with its position in the file. If the value has the wrong type or is out of
/// range, the accessors throw an InputError that gives the file, the line and the cause.
class Setting {
 public:
  /// The file's name and a node of its toml++ tree. It is opaque here, because toml++ is slow to compile.
  struct Source;
  /// Wraps a node and all nodes under it. For an item of a list, `key` is the key of the list. `depth` is how
  /// many tables and lists enclose the node.
  Setting(const Source& source, std::string_view key, int depth);

  const std::string& key() const { return key_; }
  int line() const;
  bool is_list() const;
  bool is_text() const;

  bool boolean() const;
  /// Also accepts a whole number that is written as 8.0. The bounds are inclusive.
  std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  /// Accepts an integer or a float. The bounds are inclusive.
  double number(double lowest, double highest) const;
  const std::string& text(std::size_t max_bytes = max_config_bytes) const;
  /// Accepts a date such as 2027-01-31, with or without quotes.
  std::chrono::year_month_day date() const;

  /// Returns `parse(text())`. If `parse` throws an InputError, the file and line are added to its message.
  template <class Parse>
  auto parsed(Parse&& parse) const {
    const std::string& value = text();
    try {
      return parse(value);
    } catch (const InputError& error) {
      refuse(error.what());
    }
  }

  const std::vector<Setting>& list() const;
  /// The items of a list. A single value counts as a list of one, so a user may write "copy" for ["copy"],
  /// and [nodes] for [[nodes]].
  std::vector<const Setting*> one_or_more() const;

  /// Returns the members of a table, in the order of their lines in the file.
  const std::vector<Setting>& members() const;
  /// Returns the member of this table with that key, or null if there is none.
  const Setting* find(std::string_view key) const;
  /// Like `find`, but throws InputError if there is none.
  const Setting& require(std::string_view key) const;
  /// Throws InputError if the table has a key that is not in `known`. The message suggests the closest known
  /// key.
  void allow_keys(const std::vector<std::string_view>& known) const;

  /// Throws InputError: "file:line: cause".
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  /// Throws InputError with a message such as "'gpus' needs a whole number, not text".
  [[noreturn]] void refuse_type(std::string_view wanted) const;

  std::shared_ptr<const Source> source_;
  std::string key_;
  std::vector<Setting> children_;
};

/// The top table of a TOML document in UTF-8. `file` names it in messages. Throws InputError.
Setting parse_config(std::string_view text, const std::string& file);

}  // namespace linksurvey::inline support
