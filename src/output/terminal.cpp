#include "linksurvey/output/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace linksurvey::output {
namespace {

constexpr std::size_t hanging_indent = 4;

struct Colour {
  std::string_view word;
  std::string_view code;
};

/// These are the terminal's codes (ECMA-48). 1 is bold, 31 red, 33 yellow, 35 magenta, 36 cyan and 7 reverse.
constexpr auto colours = std::to_array<Colour>({{"FAIL", "1;31"},
                                                {"INCOMPLETE", "1;35"},
                                                {"WARN", "1;33"},
                                                {"CHANGE", "1;33"},
                                                {"DRIFT", "1;33"},
                                                {"WAIVED", "1;36"},
                                                {"SIMULATED", "7"}});

/// Removes the first line from the text, and returns it with its line end.
std::string_view take_line(std::string_view& text) {
  const std::size_t line_end = text.find('\n');
  const std::string_view line = line_end == text.npos ? text : text.substr(0, line_end + 1);
  text.remove_prefix(line.size());
  return line;
}

std::size_t indent_of(std::string_view line) { return std::min(line.find_first_not_of(' '), line.size()); }

/// Returns where to break a line that is longer than `room`. That is at the last space that fits, or else
/// after the last comma that fits, as in a long host list. A break that would leave the line less than half
/// full does not count. Without any other, it is the first space or line end past `room`, or npos if there is
/// none.
std::size_t break_position(std::string_view line, std::size_t room) {
  const std::size_t space = line.rfind(' ', room);
  if (space != line.npos && space >= room / 2) return space;
  const std::size_t comma = line.rfind(',', room - 1);
  if (comma != line.npos && comma + 1 >= room / 2) return comma + 1;
  return line.find_first_of(" \n", room);
}

std::size_t width_of(std::string_view line) { return line.size() - (line.ends_with('\n') ? 1 : 0); }

}  // namespace

std::string wrapped(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    std::string_view line = take_line(text);
    // The indent is capped, so that a deeply indented line still has room for its text.
    const std::size_t indent = std::min(indent_of(line), terminal_columns / 2) + hanging_indent;
    std::size_t room = terminal_columns;
    while (width_of(line) > room) {
      const std::size_t end = break_position(line, room);
      const bool nothing_follows = end >= line.size() - 1;
      if (nothing_follows) break;  // The line stays too long
      out += fmt::format("{}\n{}", line.substr(0, end), std::string(indent, ' '));
      line.remove_prefix(end);
      line.remove_prefix(indent_of(line));
      room = terminal_columns - indent;
    }
    out += line;
  }
  return out;
}

std::string coloured(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const std::size_t start = indent_of(line);
    const std::string_view word = line.substr(start, line.find_first_of(" :,\n", start) - start);
    const auto colour = std::ranges::find(colours, word, &Colour::word);
    out += colour == colours.end() ? std::string(line)
                                   : fmt::format("{}\x1b[{}m{}\x1b[0m{}", line.substr(0, start), colour->code,
                                                 word, line.substr(start + word.size()));
  }
  return out;
}

}  // namespace linksurvey::output
