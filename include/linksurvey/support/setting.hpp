#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::inline support {

inline constexpr std::size_t max_config_bytes = 4 * mib;
/// Of brackets inside each other, and of the parts of one dotted key.
inline constexpr int max_config_depth = 16;

/// One value of a TOML file, and where it stands. An accessor that does not find what it is asked for throws
/// InputError with file, line and cause.
class Setting {
 public:
  struct List {
    std::vector<Setting> items;
  };
  struct Table {
    std::vector<Setting> members;  ///< In the file's order
  };
  struct DateOrTime {};
  using Value = std::variant<bool, std::int64_t, double, std::string, List, Table, DateOrTime>;

  /// The items of a list carry the list's key.
  Setting(std::shared_ptr<const std::string> file, int line, std::string key, Value value);

  const std::string& key() const { return key_; }
  int line() const { return line_; }

  bool is_list() const { return std::holds_alternative<List>(value_); }

  bool boolean() const;
  /// 8.0 counts as 8. The bounds are inclusive.
  std::int64_t integer(std::int64_t lowest, std::int64_t highest) const;
  /// An integer counts too. The bounds are inclusive.
  double number(double lowest, double highest) const;
  const std::string& text(std::size_t max_bytes = max_config_bytes) const;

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

  const std::vector<Setting>& members() const;
  /// Null where the table lacks the key.
  const Setting* find(std::string_view key) const;
  const Setting& require(std::string_view key) const;
  /// Refuses the table's first key that is not among `known`, and suggests the nearest that is.
  void allow_keys(const std::vector<std::string_view>& known) const;

  /// Throws InputError: "file:line: cause".
  [[noreturn]] void refuse(std::string_view cause) const;

 private:
  template <class Wanted>
  const Wanted& as(std::string_view wanted) const;

  std::shared_ptr<const std::string> file_;
  int line_;
  std::string key_;
  Value value_;
};

/// The top table of a TOML document in UTF-8. `file` names it in messages. Throws InputError.
Setting parse_config(std::string_view text, const std::string& file);

}  // namespace linksurvey::inline support
