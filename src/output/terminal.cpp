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

/// ECMA-48's codes: bold red, magenta, yellow and cyan, and reverse.
constexpr auto colours = std::to_array<Colour>({{"FAIL", "1;31"},
                                                {"INCOMPLETE", "1;35"},
                                                {"WARN", "1;33"},
                                                {"STEP", "1;33"},
                                                {"DRIFT", "1;33"},
                                                {"WAIVED", "1;36"},
                                                {"SIMULATED", "7"}});

/// With its line end, if it has one.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

std::size_t indent_of(std::string_view line) { return std::min(line.find_first_not_of(' '), line.size()); }

}  // namespace

std::string wrapped(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    std::string_view line = take_line(text);
    const std::size_t indent = std::min(indent_of(line), terminal_columns / 2) + hanging_indent;
    for (std::size_t room = terminal_columns; line.size() - (line.ends_with('\n') ? 1 : 0) > room;
         room = terminal_columns - indent) {
      std::size_t end = line.rfind(' ', room);
      if (end == line.npos || end < room / 2) end = line.rfind(',', room - 1) + 1;
      if (end < room / 2) end = line.find_first_of(" \n", room);
      if (end >= line.size() - 1) break;
      out.append(line.substr(0, end)).append(1, '\n').append(indent, ' ');
      line.remove_prefix(end + indent_of(line.substr(end)));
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
