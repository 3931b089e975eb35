#include "linksurvey/support/setting.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "linksurvey/support/text.hpp"
#include "toml.hpp"

namespace linksurvey::inline support {
namespace {

constexpr int max_depth = TOML_MAX_NESTED_VALUES;
/// Keys are limited, because every item of a list stores a copy of its key.
constexpr std::size_t max_key_bytes = 256;
/// toml++ recurses once for each part of a dotted key, so too many dots would overflow the stack.
constexpr std::ptrdiff_t max_dots = 10'000;

struct Document {
  std::string file;
  toml::table top;
};

[[noreturn]] void refuse_at(std::string_view file, std::size_t line, std::string_view cause) {
  throw InputError(printable(fmt::format("{}:{}: {}", file, line, cause)));
}

/// Replaces two things that TOML does not allow. A lone carriage return becomes a line feed, and a no-break
/// space, as in text that was copied from a web page, becomes a plain one.
std::string with_plain_spaces(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00a0";
  std::string plain;
  while (!text.empty()) {
    if (text.starts_with(no_break_space)) {
      plain += ' ';
      text.remove_prefix(no_break_space.size());
      continue;
    }
    const bool is_lone_return = text.starts_with('\r') && !text.starts_with("\r\n");
    plain += is_lone_return ? '\n' : text.front();
    text.remove_prefix(1);
  }
  return plain;
}

/// Reads a date that the user wrote in quotes, such as "2027-01-31". Returns nothing for any other text.
std::optional<toml::date> date_in(const std::string& text) {
  constexpr std::string_view example = "2027-01-31";
  if (text.size() != example.size()) return std::nullopt;
  try {
    return toml::parse("date = " + text)["date"].value<toml::date>();
  } catch (const toml::parse_error&) {
    return std::nullopt;
  }
}

/// Returns advice to append to toml++'s message if the line has curly quotes or an odd number of quotes,
/// because that message does not name the cause. Otherwise it returns empty text.
std::string_view advice_on_line(std::string_view line) {
  if (line.find("“") != line.npos || line.find("‘") != line.npos)
    return "; text goes between straight quotes";
  return std::ranges::count(line, '"') % 2 != 0 ? "; is a quote missing?" : "";
}

/// Returns how many letters must be added, removed or replaced to turn `first` into `second` (the Levenshtein
/// distance).
std::size_t edit_distance(std::string_view first, std::string_view second) {
  // `row[n]` is the distance from the letters of `first` so far to the first n letters of `second`.
  // `diagonal` is what `row[index - 1]` was before the current letter.
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : first) {
    std::size_t diagonal = row[0];
    ++row[0];
    for (std::size_t index = 1; index < row.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == second[index - 1] ? 0 : 1);
      const std::size_t removed = row[index] + 1;
      const std::size_t added = row[index - 1] + 1;
      diagonal = row[index];
      row[index] = std::min({replaced, removed, added});
    }
  }
  return row.back();
}

/// Returns the advice for an unknown key: the known key that it looks like a misspelling of, or else all
/// known keys.
std::string advice_on_key(std::string_view key, const std::vector<std::string_view>& known) {
  const std::string lower = lower_case(key);
  const auto distance = [&](std::string_view other) { return edit_distance(lower, other); };
  const auto nearest = std::ranges::min_element(known, {}, distance);
  // A misspelling may have two wrong letters, or a third of the key's letters if that is more.
  const std::size_t max_distance = std::max<std::size_t>(2, key.size() / 3);
  if (nearest != known.end() && distance(*nearest) <= max_distance) {
    return fmt::format("did you mean '{}'?", *nearest);
  }
  return fmt::format("the keys here are {}", fmt::join(known, ", "));
}

std::string_view type_in_words(const toml::node& node) {
  if (node.is_boolean()) return "true or false";
  if (node.is_number()) return "a number";
  if (node.is_string()) return "text";
  if (node.is_array()) return "a list";
  if (node.is_table()) return "a table";
  return "a date or time";
}

/// Splits the text at each '\n'. Empty lines are kept, so that line n of a file is at index n - 1.
std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    lines.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return lines;
}

/// Throws InputError if the lines hold more than `max_dots` dots in all. A line with at most `max_depth` dots
/// cannot nest deeply, so its dots are not counted.
void limit_dots(const std::vector<std::string_view>& lines, std::string_view file) {
  std::ptrdiff_t dots = 0;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const std::ptrdiff_t count = std::ranges::count(lines[index], '.');
    if (count > max_depth) dots += count;
    if (dots > max_dots)
      refuse_at(file, index + 1,
                fmt::format("the lines with more than {} dots hold over {} dots in all, which is the limit",
                            max_depth, max_dots));
  }
}

}  // namespace

struct Setting::Source {
  std::shared_ptr<const Document> document;
  const toml::node& node;
};

Setting::Setting(const Source& source, std::string_view key, int depth)
    : source_(std::make_shared<Source>(source)), key_(key) {
  if (key.size() > max_key_bytes) refuse("a key is over the limit of " + size_text(max_key_bytes));
  if (depth > max_depth) refuse(fmt::format("nested deeper than the limit of {} levels", max_depth));
  if (const toml::array* items = source.node.as_array()) {
    for (const toml::node& item : *items)
      children_.emplace_back(Source{source.document, item}, key, depth + 1);
  } else if (const toml::table* table = source.node.as_table()) {
    for (const auto& [name, member] : *table)
      children_.emplace_back(Source{source.document, member}, name.str(), depth + 1);
    // toml++ sorts the members by key. Put them back in the order of the file.
    std::ranges::stable_sort(children_, {}, &Setting::line);
  }
}

int Setting::line() const { return std::max(1, static_cast<int>(source_->node.source().begin.line)); }

bool Setting::is_list() const { return source_->node.is_array(); }

bool Setting::is_text() const { return source_->node.is_string(); }

void Setting::refuse(std::string_view cause) const { refuse_at(source_->document->file, line(), cause); }

void Setting::refuse_type(std::string_view wanted) const {
  refuse(fmt::format("'{}' needs {}, not {}", key_, wanted, type_in_words(source_->node)));
}

bool Setting::boolean() const {
  if (!source_->node.is_boolean()) refuse_type("true or false");
  return source_->node.ref<bool>();
}

std::int64_t Setting::integer(std::int64_t lowest, std::int64_t highest) const {
  const toml::node& node = source_->node;
  if (!node.is_number()) refuse_type("a whole number");
  std::int64_t value = 0;
  if (node.is_integer()) {
    value = node.ref<std::int64_t>();
  } else {
    // A number such as 8.0 or 1e3 is accepted too, as long as a double holds it exactly.
    constexpr double largest_exact = 0x1p53;
    const double real = node.ref<double>();
    if (real != std::floor(real) || std::abs(real) > largest_exact)
      refuse(fmt::format("'{}' needs a whole number from {} to {}, not {}", key_, lowest, highest, real));
    value = static_cast<std::int64_t>(real);
  }
  if (value < lowest || value > highest) {
    refuse(fmt::format("'{}' must be from {} to {}, not {}", key_, lowest, highest, value));
  }
  return value;
}

double Setting::number(double lowest, double highest) const {
  const toml::node& node = source_->node;
  if (!node.is_number()) refuse_type("a number");
  const double value = node.is_integer() ? static_cast<double>(node.ref<std::int64_t>()) : node.ref<double>();
  if (!std::isfinite(value) || value < lowest || value > highest) {
    refuse(fmt::format("'{}' must be from {} to {}, not {}", key_, lowest, highest, value));
  }
  return value;
}

const std::string& Setting::text(std::size_t max_bytes) const {
  if (!is_text()) refuse_type("text in quotes");
  const std::string& value = source_->node.ref<std::string>();
  if (value.size() > max_bytes) refuse(fmt::format("'{}' is over the limit of {} bytes", key_, max_bytes));
  if (value.find('\0') != std::string::npos) refuse(fmt::format("'{}' holds a zero byte", key_));
  return value;
}

std::chrono::year_month_day Setting::date() const {
  const auto date = is_text() ? date_in(text()) : source_->node.value<toml::date>();
  if (!date) refuse(fmt::format("'{}' needs a date, like 2027-01-31", key_));
  return std::chrono::year(date->year) / date->month / date->day;
}

const std::vector<Setting>& Setting::list() const {
  if (!is_list()) refuse_type("a list in [brackets]");
  return children_;
}

std::vector<const Setting*> Setting::one_or_more() const {
  if (!is_list()) return {this};
  std::vector<const Setting*> items;
  for (const Setting& item : list()) items.push_back(&item);
  return items;
}

const std::vector<Setting>& Setting::members() const {
  if (!source_->node.is_table()) refuse_type("a table");
  return children_;
}

const Setting* Setting::find(std::string_view key) const {
  const auto found = std::ranges::find(members(), key, &Setting::key);
  return found == members().end() ? nullptr : &*found;
}

const Setting& Setting::require(std::string_view key) const {
  if (const Setting* found = find(key)) return *found;
  const bool is_top_table = key_.empty();
  refuse(is_top_table ? fmt::format("'{}' is missing", key)
                      : fmt::format("'{}' is missing from this '{}' table", key, key_));
}

void Setting::allow_keys(const std::vector<std::string_view>& known) const {
  for (const Setting& member : members()) {
    if (std::ranges::find(known, member.key()) == known.end()) {
      member.refuse(fmt::format("unknown key '{}': {}", member.key(), advice_on_key(member.key(), known)));
    }
  }
}

Setting parse_config(std::string_view text, const std::string& file) {
  if (text.size() > max_config_bytes)
    throw InputError(printable(fmt::format("{} is over the limit of {}", file, size_text(max_config_bytes))));
  const std::string plain = with_plain_spaces(text);
  const std::vector<std::string_view> lines = lines_of(plain);
  limit_dots(lines, file);
  try {
    const auto document = std::make_shared<const Document>(Document{file, toml::parse(plain)});
    return {{document, document->top}, /*key=*/"", /*depth=*/0};
  } catch (const toml::parse_error& error) {
    const std::size_t line = std::clamp<std::size_t>(error.source().begin.line, 1, lines.size());
    refuse_at(file, line, fmt::format("{}{}", error.description(), advice_on_line(lines[line - 1])));
  }
}

}  // namespace linksurvey::inline support
