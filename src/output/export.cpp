#include "linksurvey/output/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>
#include <set>

#include "export_rows.hpp"
#include "linksurvey/results/result_set.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/text.hpp"
#include "words.hpp"

namespace linksurvey::output {
namespace {

/// Reads the surveys again, one run at a time, and writes out what `describe(result, text)` appends to
/// `text`. A run that is in several files is described only once, from the copy that `all` kept.
template <class Describe>
void stream_runs(const std::vector<std::string>& surveys, const results::ResultSet& all, std::ostream& out,
                 const Describe& describe) {
  // A run's ordinal is its index among all runs that were read, so the same order of reading finds it again.
  std::set<std::size_t> kept;
  for (const results::NodeHistory& node : all.nodes()) {
    for (const results::RunMetrics* run : node.jobs | std::views::join) kept.insert(run->ordinal);
  }
  std::string text;
  std::size_t ordinal = 0;
  for (const std::string& path : surveys) {
    store::read_survey(path, store::Detail::rates, [&](NodeResult&& result) {
      text.clear();
      if (kept.contains(ordinal)) describe(result, text);
      ++ordinal;
      out << text;
    });
  }
}

/// Whether the text needs no escaping in either CSV or JSON. That is true of most text.
bool is_plain_word(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != ',' &&
           letter != ';';
  });
}

/// Appends the text as one CSV cell, in quotes if it needs them. Control characters other than line breaks
/// are spelled out, since CSV is often printed on a terminal.
void add_csv_text(std::string& out, std::string_view text) {
  // A spreadsheet runs a cell that starts like this, unless an apostrophe marks it as text.
  const bool formula = trimmed(text).find_first_of("=+-@") == 0;
  if (!formula && is_plain_word(text)) {
    out += text;
    return;
  }
  out += formula ? "\"'" : "\"";
  // Copy up to each quote or line break. CSV doubles a quote, and a line break stays as it is.
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\"\n"), text.size());
    out += printable(text.substr(0, end));
    if (end < text.size()) out += text[end] == '"' ? "\"\"" : "\n";
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  out += '"';
}

void add_json_text(std::string& out, std::string_view text) {
  if (is_plain_word(text)) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += nlohmann::json(text).dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true,
                                     nlohmann::json::error_handler_t::replace);
  }
}

/// Appends one value for either format. `absent` is what stands for a missing value, and `add_text` appends a
/// text with that format's quoting. Numbers and booleans are the same in both.
void add_export_value(std::string& out, const ExportCell::Value& value, std::string_view absent,
                      void (*add_text)(std::string&, std::string_view)) {
  std::visit(
      [&]<class Kind>(const Kind& content) {
        if constexpr (std::is_same_v<Kind, std::monostate>) {
          out += absent;
        } else if constexpr (std::is_same_v<Kind, std::string_view>) {
          add_text(out, content);
        } else {
          fmt::format_to(std::back_inserter(out), "{}", content);
        }
      },
      value);
}

void add_csv_row(std::string& out, const std::vector<ExportCell>& cells) {
  for (const ExportCell& cell : cells) {
    add_export_value(out, cell.value, /*absent=*/"", add_csv_text);
    out += &cell == &cells.back() ? '\n' : ',';
  }
}

/// Starts a list's next object on a line of its own, and writes the cells as its members. The caller may add
/// more members, and must add the closing brace. Unless the object is the `first`, a comma precedes it.
void open_json_object(std::string& out, const std::vector<ExportCell>& cells, std::size_t indent,
                      bool first) {
  out.append(first ? "\n" : ",\n").append(indent, ' ');
  for (const ExportCell& cell : cells) {
    out.append(&cell == &cells.front() ? "{\"" : ", \"").append(cell.name).append("\": ");
    add_export_value(out, cell.value, /*absent=*/"null", add_json_text);
  }
}

/// Appends a comma and the member `"name": [...]` to an unfinished object. Each record gets a line of its
/// own.
template <StoredRecord Record>
void add_json_list(std::string& out, std::string_view name, const std::vector<Record>& records,
                   std::size_t indent = 3) {
  out.append(",\n").append(indent, ' ').append(fmt::format("\"{}\": [", name));
  for (const Record& record : records) {
    const bool first = &record == &records.front();
    open_json_object(out, record_cells(record), indent + 1, first);
    out += '}';
  }
  out += ']';
}

std::string csv_header() {
  // Every row has the same columns, so the names are taken from the row of an empty measurement.
  const NodeResult blank{.gpus = {GpuRecord()}};
  std::vector<ExportCell> cells = measurement_cells(blank, Measurement{}, /*time=*/"");
  for (ExportCell& cell : cells) cell.value = cell.name;
  std::string header;
  add_csv_row(header, cells);
  return header;
}

}  // namespace

void export_csv(const std::vector<std::string>& surveys, std::ostream& out) {
  const results::ResultSet all = results::read_results(surveys);
  out << csv_header();
  stream_runs(surveys, all, out, [](const NodeResult& result, std::string& text) {
    const std::string time = utc_text(result.node.started_unix_seconds);
    for (const Measurement& row : result.measurements)
      add_csv_row(text, measurement_cells(result, row, time));
  });
}

void export_json(const std::vector<std::string>& surveys, std::ostream& out) {
  const results::ResultSet all = results::read_results(surveys);
  // The JSON is written piece by piece, so that only one run's rows are in memory at a time. For that, the
  // surveys are read once more for "nodes", and once more for "measurements".
  out << fmt::format("{{\"format_version\": {},\n \"simulated\": {},\n \"nodes\": [", store::format_version,
                     all.simulated());
  bool first = true;
  stream_runs(surveys, all, out, [&](const NodeResult& result, std::string& text) {
    open_json_object(text, record_cells(result.node), /*indent=*/2, first);
    first = false;
    add_json_list(text, "numa_nodes", result.numa_nodes);
    add_json_list(text, "gpus", result.gpus);
    add_json_list(text, "hops", result.hops);
    add_json_list(text, "neighbours", result.neighbours);
    add_json_list(text, "fits", result.fits);
    text += '}';
  });
  out << "],\n \"measurements\": [";
  first = true;
  stream_runs(surveys, all, out, [&](const NodeResult& result, std::string& text) {
    const std::string time = utc_text(result.node.started_unix_seconds);
    for (const Measurement& row : result.measurements) {
      open_json_object(text, measurement_cells(result, row, time), /*indent=*/2, first);
      first = false;
      text += '}';
    }
  });
  std::string ending = "]";
  add_json_list(ending, "expected", all.expected(), /*indent=*/1);
  out << ending << "}\n";
}

}  // namespace linksurvey::output
