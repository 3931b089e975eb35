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

/// One value of a TOML file, and where it stands. An accessor that does not find what it is asked for throws
/// InputError with file, line and cause.
class Setting {
 public:
  /// The file's name and a node of its toml++ tree. Only setting.cpp pays for that library's header.
  struct Source;
  /// The items of a list carry the list's key.
  Setting(const Source& source, std::string_view key, int depth);

  const std::string& key() const { return key_; }
  int line() const;
  bool is_list() const;
  bool is_text() const;

  bool boolean() const;
  /// 8.0 counts as 8. The bounds are inclusive.
  std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  /// An integer counts too. The bounds are inclusive.
  double number(double lowest, double highest) const;
  const std::string& text(std::size_t max_bytes = max_config_bytes) const;
  /// 2027-01-31, with or without quotes.
  std::chrono::year_month_day date() const;

  /// `parse(text())`, with file and line put before any InputError that it throws.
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
  /// The items of a list, or else this value alone: "copy" for ["copy"], and [nodes] for [[nodes]].
  std::vector<const Setting*> one_or_more() const;

  /// In the file's order.
  const std::vector<Setting>& members() const;
  /// Null where the table lacks the key.
  const Setting* find(std::string_view key) const;
  const Setting& require(std::string_view key) const;
  /// Refuses the table's first key that is not among `known`, and suggests the nearest that is.
  void allow_keys(const std::vector<std::string_view>& known) const;

  /// Throws InputError: "file:line: cause".
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  [[noreturn]] void refuse_type(std::string_view wanted) const;

  std::shared_ptr<const Source> source_;
  std::string key_;
  std::vector<Setting> children_;
};

/// The top table of a TOML document in UTF-8. `file` names it in messages. Throws InputError.
Setting parse_config(std::string_view text, const std::string& file);

}  // namespace linksurvey::inline support
