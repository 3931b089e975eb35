#include "linksurvey/support/hostlist.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_set>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::inline support {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::size_t max_range_digits = 18;       // Fits 64 bits
constexpr std::uint64_t slurm_max_range = 65'536;  // Slurm refuses a longer range

/// A range such as "007-012". Every number is padded with zeros to the width of the first.
struct NumberRange {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t width = 0;

  std::string padded(std::uint64_t number) const { return fmt::format("{:0{}}", number, width); }
};

/// Plain text and the bracket group after it, if there is one.
struct NamePiece {
  std::string_view text;
  std::vector<NumberRange> ranges;
};

/// One entry of a host list, such as "r[1-2]n[1-4]-ib".
struct NamePattern {
  std::vector<NamePiece> pieces;
  std::uint64_t count = 1;  ///< How many names it expands to
};

[[noreturn]] void refuse_hostlist(std::string_view entry, std::string_view cause) {
  constexpr std::size_t shown = 60;
  throw InputError(fmt::format("bad host list '{}{}': {}", printable(entry.substr(0, shown)),
                               entry.size() > shown ? "..." : "", cause));
}

/// Throws InputError, which quotes `entry`, if `count` is over `max_hosts`.
void limit_host_count(std::uint64_t count, std::string_view entry) {
  if (count > max_hosts) refuse_hostlist(entry, fmt::format("over the limit of {} names", max_hosts));
}

/// Reads a number of up to `max_range_digits` digits. Returns nothing for any other text.
std::optional<std::uint64_t> range_number(std::string_view digits) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || end != digits.data() + digits.size() || digits.size() > max_range_digits) {
    return std::nullopt;
  }
  return number;
}

/// Reads "007-012", or a single number such as "7". Throws InputError, which quotes `entry`.
NumberRange parse_number_range(std::string_view range, std::string_view entry) {
  const std::size_t dash = range.find('-');
  const std::string_view low = trimmed(range.substr(0, dash));
  const auto first = range_number(low);
  const auto last = dash == std::string_view::npos ? first : range_number(trimmed(range.substr(dash + 1)));
  if (!first || !last) {
    refuse_hostlist(
        entry, fmt::format("brackets hold numbers of up to {} digits, like [001-064,070]", max_range_digits));
  }
  if (*last < *first) refuse_hostlist(entry, fmt::format("the range {} runs backwards", range));
  return {.first = *first, .last = *last, .width = low.size()};
}

/// The content of one pair of brackets, such as "001-064,070".
struct BracketGroup {
  std::vector<NumberRange> ranges;
  std::uint64_t count = 0;  ///< How many numbers the ranges hold
  std::size_t widest = 0;   ///< The digits of the longest number
};

/// Reads the text between two brackets. Throws InputError, which quotes `entry`.
BracketGroup parse_bracket_group(std::string_view content, std::string_view entry) {
  BracketGroup group;
  for (const std::string& text : split(content, ",")) {
    const NumberRange range = parse_number_range(text, entry);
    group.ranges.push_back(range);
    group.count += range.last - range.first + 1;
    limit_host_count(group.count, entry);
    group.widest = std::max(group.widest, range.padded(range.last).size());
  }
  if (group.count == 0) refuse_hostlist(entry, "its brackets are empty");
  return group;
}

/// Splits one entry into its pieces, without expanding it. So an entry with too many or too long names is
/// refused before it takes any memory.
NamePattern parse_name_pattern(std::string_view entry) {
  NamePattern pattern;
  std::size_t longest_name_bytes = 0;
  for (std::string_view rest = entry; !rest.empty();) {
    NamePiece& piece = pattern.pieces.emplace_back(NamePiece{rest.substr(0, rest.find('[')), {}});
    if (piece.text.find(']') != std::string_view::npos) refuse_hostlist(entry, "a ']' has no '['");
    if (printable(piece.text) != piece.text) refuse_hostlist(entry, "it has unprintable characters");
    rest.remove_prefix(piece.text.size());
    longest_name_bytes += piece.text.size();
    if (!rest.empty()) {
      const std::size_t close = rest.find(']');
      if (close == std::string_view::npos) refuse_hostlist(entry, "a '[' is never closed");
      BracketGroup group = parse_bracket_group(rest.substr(1, close - 1), entry);
      piece.ranges = std::move(group.ranges);
      pattern.count *= group.count;
      limit_host_count(pattern.count, entry);
      longest_name_bytes += group.widest;
      rest.remove_prefix(close + 1);
    }
    if (longest_name_bytes > max_name_bytes) {
      refuse_hostlist(entry, fmt::format("a name is over the limit of {} bytes", max_name_bytes));
    }
  }
  return pattern;
}

/// Splits a host list at the commas and spaces that are outside brackets.
std::vector<std::string_view> hostlist_entries(std::string_view list) {
  std::vector<std::string_view> entries;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    // Go on until the end of an entry, which is a separator or the end of the list.
    if (at < list.size()) {
      if (list[at] == '[') in_brackets = true;
      if (list[at] == ']') in_brackets = false;
      const bool is_separator = std::string_view(", \t\r\n").find(list[at]) != std::string_view::npos;
      if (in_brackets || !is_separator) continue;
    }
    if (at > start) entries.push_back(list.substr(start, at - start));
    limit_host_count(entries.size(), list);
    start = at + 1;
  }
  return entries;
}

/// Returns every name of the pattern. "r[1-2]n[1-2]" gives r1n1, r1n2, r2n1 and r2n2.
std::vector<std::string> expand_name_pattern(const NamePattern& pattern) {
  std::vector<std::string> names{""};
  for (const NamePiece& piece : pattern.pieces) {
    for (std::string& name : names) name += piece.text;
    if (piece.ranges.empty()) continue;
    std::vector<std::string> longer;
    for (const std::string& name : names) {
      for (const NumberRange& range : piece.ranges) {
        for (std::uint64_t number = range.first; number <= range.last; ++number) {
          longer.push_back(name + range.padded(number));
        }
      }
    }
    names = std::move(longer);
  }
  return names;
}

/// Folds "1", "2", "3" and "07" into "[1-3,07]". A single number gets no brackets.
std::string fold_numbers(std::vector<std::string> numbers) {
  if (numbers.size() == 1) return numbers.front();
  // Sorting by length first puts "9" before "10", and keeps "7" apart from "07".
  std::ranges::sort(numbers, {}, [](std::string_view digits) { return std::pair(digits.size(), digits); });
  std::vector<NumberRange> ranges;
  for (const std::string& digits : numbers) {
    NumberRange* previous = ranges.empty() ? nullptr : &ranges.back();
    const bool is_next_number = previous != nullptr && previous->padded(previous->last + 1) == digits;
    const bool has_room = previous != nullptr && previous->last - previous->first + 1 < slurm_max_range;
    if (is_next_number && has_room) {
      ++previous->last;
    } else {
      const std::uint64_t number = *range_number(digits);
      ranges.push_back({.first = number, .last = number, .width = digits.size()});
    }
  }
  std::string text;
  for (const NumberRange& range : ranges) {
    text += (text.empty() ? "[" : ",") + range.padded(range.first);
    if (range.last > range.first) text += "-" + range.padded(range.last);
  }
  return text + "]";
}

/// Names are folded from right to left. This is the start that is still to be folded, and the end that is
/// done. For example, {"r1n", "[1-4]"}.
using PartlyFolded = std::pair<std::string, std::string>;

/// Joins the names that differ only in the last number of their start, and returns them. {"r1n1", ""} and
/// {"r1n2", ""} become {"r1n", "[1-2]"}. A name that cannot be folded further is added to `done` instead.
std::vector<PartlyFolded> fold_last_number(const std::vector<PartlyFolded>& names,
                                           std::vector<std::string>& done) {
  std::map<PartlyFolded, std::vector<std::string>> groups;
  for (const auto& [start, end] : names) {
    // The last number is start[first, after). If there is none, npos + 1 makes both 0.
    const std::size_t after = start.find_last_of(decimal_digits) + 1;
    const std::size_t first = after == 0 ? 0 : start.find_last_not_of(decimal_digits, after - 1) + 1;
    // A number is not folded if that would leave text after the last bracket, as in "n[1-4]-ib". Slurm before
    // 23.11 does not accept that.
    const bool has_text_after_number = after < start.size() || !end.empty();
    const bool leaves_suffix = has_text_after_number && !end.ends_with(']');
    // A number at the very start of a name is not folded either.
    const bool has_number_to_fold = first > 0 && after - first <= max_range_digits;
    if (!has_number_to_fold || leaves_suffix) {
      done.push_back(start + end);
    } else {
      const PartlyFolded around_number{start.substr(0, first), start.substr(after) + end};
      groups[around_number].push_back(start.substr(first, after - first));
    }
  }
  std::vector<PartlyFolded> folded;
  folded.reserve(groups.size());
  for (auto& [around, numbers] : groups) {
    folded.emplace_back(around.first, fold_numbers(std::move(numbers)) + around.second);
  }
  return folded;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Takes one character, or one run of digits without its leading zeros, off the front of `name`.
std::string_view take_sort_token(std::string_view& name) {
  const std::size_t digits = std::min(name.find_first_not_of(decimal_digits), name.size());
  std::string_view token = name.substr(0, std::max<std::size_t>(digits, 1));
  name.remove_prefix(token.size());
  while (token.size() > 1 && token.front() == '0') token.remove_prefix(1);
  return token;
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view list) {
  // Count the names of all entries first, so that too long a list is refused before it takes any memory.
  std::vector<NamePattern> patterns;
  std::uint64_t count = 0;
  for (const std::string_view entry : hostlist_entries(list)) {
    patterns.push_back(parse_name_pattern(entry));
    count += patterns.back().count;
    limit_host_count(count, list);
  }
  std::vector<std::string> names;
  std::unordered_set<std::string> seen;
  for (const NamePattern& pattern : patterns) {
    for (std::string& name : expand_name_pattern(pattern)) {
      const bool is_new = seen.insert(name).second;
      if (is_new) names.push_back(std::move(name));
    }
  }
  return names;
}

std::string fold_hostlist(std::vector<std::string> names) {
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::vector<PartlyFolded> unfinished;
  unfinished.reserve(names.size());
  for (std::string& name : names) unfinished.emplace_back(std::move(name), "");
  std::vector<std::string> entries;
  // Each pass folds one more number of every name, and moves the finished ones to `entries`.
  while (!unfinished.empty()) unfinished = fold_last_number(unfinished, entries);
  std::ranges::sort(entries, host_before);
  std::string list;
  for (const std::string& entry : entries) list += (list.empty() ? "" : ",") + entry;
  return list;
}

bool host_before(std::string_view first, std::string_view second) {
  std::string_view left = first;
  std::string_view right = second;
  while (!left.empty() && !right.empty()) {
    const std::string_view ours = take_sort_token(left);
    const std::string_view theirs = take_sort_token(right);
    if (ours == theirs) continue;
    // Of two numbers without leading zeros, the one with fewer digits is the smaller.
    const bool are_numbers = is_digit(ours.front()) && is_digit(theirs.front());
    if (are_numbers && ours.size() != theirs.size()) return ours.size() < theirs.size();
    return ours < theirs;
  }
  // Names such as "n01" and "n1" differ only in their zeros.
  if (left.empty() && right.empty()) return first < second;
  return left.empty();  // One name is the start of the other, and the shorter comes first.
}

}  // namespace linksurvey::inline support
