#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_set>
#include <utility>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::inline support {
namespace {

constexpr std::size_t max_host_file_bytes = 8 * mib;

/// Headings of a column of node names. If a table has several of them, the first in this list is used.
constexpr auto host_headings = std::to_array<std::string_view>(
    {"nodelist", "hostlist", "hostname", "hostnames", "nodename", "nodenames", "host", "node", "servername",
     "server", "machine", "name", "names", "hosts", "nodes", "servers", "machines"});

struct HostLine {
  std::size_t number = 0;
  std::string text;
};

/// A table's header: what separates its cells, and which column holds the names.
struct HostHeader {
  std::string_view separators;
  std::vector<std::string> cells;
  std::size_t column = 0;
  std::size_t offset = 0;  ///< Where that heading starts in the line, for tables with aligned columns
};

bool has_digit(std::string_view text) { return text.find_first_of("0123456789") != std::string_view::npos; }

/// The lines of the file without comments, blank lines and Excel's "sep=" line.
std::vector<HostLine> host_lines(std::string_view text) {
  std::vector<HostLine> lines;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string_view line = text.substr(0, end);
    const std::size_t line_break_bytes = text.substr(end).starts_with("\r\n") ? 2 : 1;
    text.remove_prefix(std::min(text.size(), end + line_break_bytes));
    line = line.substr(0, line.find('#'));
    const bool blank = line.find_first_not_of(" \t,;\"'") == std::string_view::npos;
    if (!blank && !line.starts_with("sep=")) lines.push_back({number, std::string(line)});
  }
  return lines;
}

/// Splits a line at the separators that are outside quotes and brackets, and removes the quotes. Several
/// spaces in a row count as one separator, but two commas give an empty cell.
std::vector<std::string> host_cells(std::string_view line, std::string_view separators) {
  std::vector<std::string> cells(1);
  char closer = '\0';  // What ends the open quote or bracket, if there is one
  for (const char letter : line) {
    const bool opens_quote =
        closer == '\0' && (letter == '"' || letter == '\'') && trimmed(cells.back()).empty();
    if (opens_quote) {
      closer = letter;
    } else if (closer != '\0' && letter == closer) {
      if (closer == ']') cells.back() += letter;  // Brackets stay in the cell, and quotes do not.
      closer = '\0';
    } else if (closer == '\0' && separators.find(letter) != std::string_view::npos) {
      const bool is_extra_space = letter == ' ' && cells.back().empty();
      if (!is_extra_space) cells.emplace_back();
    } else {
      if (closer == '\0' && letter == '[') closer = ']';
      cells.back() += letter;
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

/// Turns "Node Name:" into "nodename".
std::string plain_heading(const std::string& cell) {
  std::string word = lower_case(cell);
  std::erase_if(word, [](char c) { return c == ' ' || c == '_' || c == '-' || c == ':'; });
  return word;
}

/// Reads the line as a table's header, trying each separator in turn. Returns nothing if no cell is one of
/// `host_headings`.
std::optional<HostHeader> as_host_header(std::string_view line) {
  for (const std::string_view separators : {"\t", ";", ",", "|", " "}) {
    HostHeader header{separators, host_cells(line, separators)};
    // A header with spaces between its cells must be in capitals, as sinfo's is. Otherwise a title such as
    // "New nodes" would count as a header.
    const auto is_small_letter = [](char c) { return c >= 'a' && c <= 'z'; };
    if (separators == " " && std::ranges::any_of(line, is_small_letter)) break;
    std::vector<std::string> words;
    std::ranges::transform(header.cells, std::back_inserter(words), plain_heading);
    for (const std::string_view heading : host_headings) {
      header.column = std::ranges::find(words, heading) - words.begin();
      if (header.column == words.size()) continue;  // No cell has this heading.
      // Find where the heading starts in the line. The added spaces make the search match only a whole word,
      // even at the start or end of the line.
      header.offset = (" " + std::string(line) + " ").find(" " + header.cells[header.column] + " ");
      return header;
    }
  }
  return std::nullopt;
}

/// Removes the slot count that an MPI host file has after a name, as in "n1 slots=4" or "n1:4".
std::string_view without_slots(std::string_view line) {
  for (const std::string_view key : {"slots=", "max_slots=", "max-slots=", "cpu=", "np="}) {
    const std::size_t at = line.find(key);
    const bool follows_space = at != line.npos && at > 0 && (line[at - 1] == ' ' || line[at - 1] == '\t');
    if (follows_space) line = line.substr(0, at);
  }
  line = trimmed(line);
  const std::size_t last_non_digit = line.find_last_not_of("0123456789");
  const bool ends_with_count =
      last_non_digit != line.npos && last_non_digit + 1 < line.size() && line[last_non_digit] == ':';
  return ends_with_count ? line.substr(0, last_non_digit) : line;
}

/// Whether this is sinfo's line for a partition without nodes: it has a count of 0, and no node list.
bool is_empty_partition(std::string_view line, const HostHeader& header) {
  const bool has_aligned_columns = header.separators == " ";
  const bool ends_before_names = line.find_last_not_of(' ') < header.offset;
  return has_aligned_columns && ends_before_names && std::ranges::count(host_cells(line, " "), "0") > 0;
}

/// Returns the word under the heading of the names, in a table with aligned columns. Returns nothing if no
/// word starts exactly there, or if that is the last column and more words follow.
std::optional<std::string> aligned_cell(std::string_view line, const HostHeader& header) {
  const std::size_t offset = header.offset;
  const bool starts_word =
      offset < line.size() && line[offset] != ' ' && (offset == 0 || line[offset - 1] == ' ');
  if (!starts_word) return std::nullopt;
  const std::vector<std::string> rest = host_cells(trimmed(line.substr(offset)), " ");
  const bool is_last_column = header.column + 1 == header.cells.size();
  if (is_last_column && rest.size() > 1) return std::nullopt;
  return rest.front();
}

/// Returns the cells of this line that hold node names. In a table of several columns, that is the one cell
/// under the heading of the names. Otherwise it is every cell, without an MPI slot count. Throws InputError
/// if the line does not fit the header.
std::vector<std::string> cells_with_hosts(std::string_view line, const std::optional<HostHeader>& header) {
  if (!header || header->cells.size() == 1) return host_cells(without_slots(line), ",;\t");
  const std::vector<std::string> cells = host_cells(line, header->separators);
  // In sinfo's output a cell, such as a reason, may contain spaces, which gives too many cells. Its columns
  // are aligned, so the names are then found by their position in the line.
  if (header->separators == " " && cells.size() > header->cells.size()) {
    if (const std::optional<std::string> cell = aligned_cell(line, *header)) return {*cell};
  }
  const auto filled = [](const std::string& cell) { return !cell.empty(); };
  // Cells beyond the header's last column are allowed only if they are empty, as after a trailing comma.
  const auto width = static_cast<std::ptrdiff_t>(std::min(cells.size(), header->cells.size()));
  if (std::any_of(cells.begin() + width, cells.end(), filled)) {
    throw InputError("it has more columns than the header");
  }
  if (header->column >= cells.size() || cells[header->column].empty()) {
    throw InputError(fmt::format("it has nothing under '{}'", header->cells[header->column]));
  }
  return {cells[header->column]};
}

/// Returns the names in one cell, or throws InputError if one does not look like a node name. This is
/// stricter than a host list on the command line, because stray text in a file must not become a node.
std::vector<std::string> hosts_in_cell(const std::string& cell) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  std::vector<std::string> names = expand_hostlist(cell);
  const bool several_words = cell.find_first_of(" \t") != std::string::npos;
  for (const std::string& name : names) {
    const bool has_letter = name.find_first_not_of("0123456789-_.") != std::string::npos;
    const bool has_odd_character = name.find_first_not_of(allowed) != std::string::npos;
    // "gpu01 gpu02" is two names, but "gpu01 is broken" is a sentence.
    const bool is_word_of_sentence = several_words && !has_digit(name);
    if (has_odd_character || !has_letter || is_word_of_sentence) {
      throw InputError(fmt::format(
          "'{}' does not look like a node name: write one name per line, and start other text with #", name));
    }
  }
  return names;
}

/// Returns the node names of one line. It stops early once there are more than `max_hosts`, which the caller
/// refuses. Throws InputError if the line does not fit the header, or has text that is not a name.
std::vector<std::string> hosts_in_line(std::string_view line, const std::optional<HostHeader>& header) {
  std::vector<std::string> names;
  for (const std::string& cell : cells_with_hosts(line, header)) {
    std::ranges::move(hosts_in_cell(cell), std::back_inserter(names));
    if (names.size() > max_hosts) break;
  }
  return names;
}

/// Throws InputError if the first of several lines is the only one without a digit. That line is probably a
/// header that is not in `host_headings`, and would become a node that never reports.
void refuse_doubtful_header(const std::vector<HostLine>& lines) {
  const auto numbered = [](const HostLine& line) { return has_digit(line.text); };
  if (lines.size() > 1 && !numbered(lines.front()) && std::all_of(lines.begin() + 1, lines.end(), numbered)) {
    throw InputError(
        fmt::format("'{}' may be a header or a node: make the first line 'hostname', with the nodes under it",
                    trimmed(lines.front().text)));
  }
}

/// Whether the line would give node names, without an error, in a file that has no header.
bool reads_as_hosts(const HostLine& line) {
  try {
    return !hosts_in_line(line.text, std::nullopt).empty();
  } catch (const InputError&) {
    return false;
  }
}

/// Returns how many title rows a spreadsheet has above its header. That is 0 if no header is in the first
/// nine lines, or if a line of node names comes before it.
std::ptrdiff_t title_rows(const std::vector<HostLine>& lines) {
  constexpr std::ptrdiff_t max_title_rows = 8;
  for (std::ptrdiff_t row = 0; row < std::min(std::ssize(lines), max_title_rows + 1); ++row) {
    if (as_host_header(lines[row].text)) return row;
    if (reads_as_hosts(lines[row])) break;
  }
  return 0;
}

/// Whether this is a spreadsheet's row of totals. "sum" and "count" need a number too, since they could be
/// node names.
bool is_total_row(std::string_view line) {
  const std::string label = lower_case(host_cells(line, ",;:|\t").front());
  if (label == "sum" || label == "count") return has_digit(line);
  return label == "total" || label == "totals" || label == "grand total";
}

}  // namespace

std::vector<std::string> read_hostlist_argument(std::string_view argument,
                                                const std::function<void(std::string_view)>& note) {
  if (!argument.starts_with('@')) return expand_hostlist(argument);
  const std::string path(argument.substr(1));
  const std::vector<HostLine> lines = host_lines(read_text_file(path, max_host_file_bytes));
  const std::ptrdiff_t titles = title_rows(lines);
  std::vector<std::string> names;
  std::vector<std::string> notes;
  std::unordered_set<std::string> seen;
  std::size_t listed = 0;  // This counts duplicates too.
  std::optional<HostHeader> header;
  for (const HostLine& line : lines) {
    const auto skip = [&](std::string_view what) {
      notes.push_back(
          fmt::format("{}:{}: skipped '{:.60}' as {}", path, line.number, trimmed(line.text), what));
    };
    const std::ptrdiff_t index = &line - lines.data();
    const bool is_title = index < titles;
    const bool is_last_line = index + 1 == std::ssize(lines);
    try {
      std::optional<HostHeader> new_header = as_host_header(line.text);
      // After the first names, a line with a digit is a row even if a cell is a heading, as in
      // "gpu07,server".
      const bool is_header = new_header && (names.empty() || !has_digit(line.text));
      if (is_title) {
        skip("a title");
      } else if (is_last_line && !names.empty() && is_total_row(line.text)) {
        skip("a total");
      } else if (is_header) {
        // A header may come again further down, as in the joined output of two commands. But the first header
        // must come before any names.
        if (!header && !names.empty())
          throw InputError(
              "this looks like a header, but is not the first line: start the lines above it with #");
        header = std::move(new_header);
        skip("a header");
      } else if (header && is_empty_partition(line.text, *header)) {
        skip("a row with no nodes");
      } else {
        if (index == 0) refuse_doubtful_header(lines);
        for (std::string& name : hosts_in_line(line.text, header)) {
          ++listed;
          if (listed > max_hosts) throw InputError(fmt::format("over the limit of {} names", max_hosts));
          const bool is_new = seen.insert(name).second;
          if (is_new) names.push_back(std::move(name));
        }
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", path, line.number, error.what()));
    }
  }
  if (names.empty()) throw InputError(fmt::format("{} names no nodes", path));
  // The notes wait until here, so that a file that is refused gives only its error.
  if (note) std::ranges::for_each(notes, note);
  return names;
}

void check_not_hostlist_file(const std::filesystem::path& output, std::string_view argument) {
  if (argument.starts_with('@')) check_not_input(output, argument.substr(1), "the node list");
}

}  // namespace linksurvey::inline support
