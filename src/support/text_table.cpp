#include "linksurvey/support/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/support/text.hpp"

namespace linksurvey::inline support {

std::string table_text(const std::vector<TextRow>& rows) {
  if (rows.size() < 2) return {};
  const auto cell = [](const TextRow& row, std::size_t column) {
    return column < row.size() ? printable(row[column]) : "";
  };
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    std::size_t width = 0;
    for (std::size_t row = 1; row < rows.size(); ++row)
      width = std::max(width, cell(rows[row], column).size());
    if (width == 0) continue;  // Nothing is under this heading.
    width = std::max(width, cell(rows.front(), column).size());
    for (std::size_t row = 0; row < rows.size(); ++row)
      lines[row] += fmt::format("  {:<{}}", cell(rows[row], column), width);
  }
  std::string text;
  // Join the lines, without the padding at their ends.
  for (const std::string& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return text;
}

}  // namespace linksurvey::inline support
