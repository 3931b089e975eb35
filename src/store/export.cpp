#include "linksurvey/store/export.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "export_rows.hpp"
#include "input_summary.hpp"
#include "linksurvey/store/survey_file.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::store {
namespace {

using SurveyPaths = std::vector<std::filesystem::path>;

InputSummary summarise_inputs(const SurveyPaths& surveys) {
  InputSummary summary;
  for (const std::filesystem::path& path : surveys) {
    summary.expect(read_survey(path, Detail::figures, [&](NodeResult&& result) {
      summary.note_origin(result.node.simulated, path);
    }));
  }
  return summary;
}

/// Calls `describe(result, text)` for each node, and writes out what it adds to `text`.
template <class Describe>
void stream_nodes(const SurveyPaths& surveys, std::ostream& out, const Describe& describe) {
  std::string text;
  for (const std::filesystem::path& path : surveys) {
    read_survey(path, Detail::figures, [&](NodeResult&& result) {
      text.clear();
      describe(result, text);
      out << text;
    });
  }
}

/// Most text needs no escaping in either format.
bool is_plain_word(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != ',' &&
           letter != ';';
  });
}

/// Control characters other than line breaks are spelled out, since CSV is often printed on a terminal.
void add_csv_text(std::string& out, std::string_view text) {
  // A spreadsheet runs a cell that starts like this, unless an apostrophe marks it as text.
  const bool formula = trimmed(text).find_first_of("=+-@") == 0;
  if (!formula && is_plain_word(text)) {
    out += text;
    return;
  }
  out += formula ? "\"'" : "\"";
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
    out += nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
}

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
    add_export_value(out, cell.value, "", add_csv_text);
    out += &cell == &cells.back() ? '\n' : ',';
  }
}

/// Starts a list's next object on a line of its own, and leaves it open for further members.
void open_json_object(std::string& out, const std::vector<ExportCell>& cells, std::size_t indent,
                      bool first) {
  out.append(first ? "\n" : ",\n").append(indent, ' ');
  for (const ExportCell& cell : cells) {
    out.append(&cell == &cells.front() ? "{\"" : ", \"").append(cell.name).append("\": ");
    add_export_value(out, cell.value, "null", add_json_text);
  }
}

template <StoredRecord Record>
void add_json_list(std::string& out, std::string_view name, const std::vector<Record>& records,
                   std::size_t indent = 3) {
  out.append(",\n").append(indent, ' ').append(fmt::format("\"{}\": [", name));
  for (const Record& record : records) {
    open_json_object(out, record_cells(record), indent + 1, &record == records.data());
    out += '}';
  }
  out += ']';
}

std::string csv_header() {
  const NodeResult blank{.gpus = {GpuRecord()}};
  std::vector<ExportCell> cells = measurement_cells(blank, {});
  for (ExportCell& cell : cells) cell.value = cell.name;
  std::string header;
  add_csv_row(header, cells);
  return header;
}

}  // namespace

void export_csv(const std::vector<std::filesystem::path>& surveys, std::ostream& out) {
  summarise_inputs(surveys);
  out << csv_header();
  stream_nodes(surveys, out, [](const NodeResult& result, std::string& text) {
    for (const Measurement& row : result.measurements) add_csv_row(text, measurement_cells(result, row));
  });
}

void export_json(const std::vector<std::filesystem::path>& surveys, std::ostream& out) {
  const InputSummary summary = summarise_inputs(surveys);
  out << fmt::format("{{\"format_version\": {},\n \"simulated\": {},\n \"nodes\": [", format_version,
                     summary.simulated());
  bool first = true;
  stream_nodes(surveys, out, [&](const NodeResult& result, std::string& text) {
    open_json_object(text, record_cells(result.node), 2, std::exchange(first, false));
    add_json_list(text, "numa_nodes", result.numa_nodes);
    add_json_list(text, "gpus", result.gpus);
    add_json_list(text, "hops", result.hops);
    add_json_list(text, "neighbours", result.neighbours);
    add_json_list(text, "fits", result.fits);
    text += '}';
  });
  out << "],\n \"measurements\": [";
  first = true;
  stream_nodes(surveys, out, [&](const NodeResult& result, std::string& text) {
    for (const Measurement& row : result.measurements) {
      open_json_object(text, measurement_cells(result, row), 2, std::exchange(first, false));
      text += '}';
    }
  });
  std::string ending = "]";
  add_json_list(ending, "expected", summary.expected(), 1);
  out << ending << "}\n";
}

}  // namespace linksurvey::store
