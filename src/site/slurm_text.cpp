#include "slurm_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

/// Each has a line to itself, and may hold spaces and equals signs.
constexpr auto free_text_keys = std::to_array<std::string_view>({"Reason", "Comment", "Extra", "OS"});

}  // namespace

void Record::add(std::string_view key, std::string_view value) {
  values_.try_emplace(std::string(key), value == "(null)" || value == "N/A" ? "" : value);
}

std::string Record::operator[](const std::string& key) const {
  const auto found = values_.find(key);
  return found == values_.end() ? "" : found->second;
}

std::vector<Record> parse_records(std::string_view text, std::string_view first_key) {
  std::vector<Record> records;
  const std::string opening = "\n" + std::string(first_key) + "=";
  const std::string lines = "\n" + std::string(text);
  for (std::size_t start = lines.find(opening); start != std::string::npos;) {
    const std::size_t end = lines.find(opening, start + 1);
    Record& record = records.emplace_back();
    for (const std::string& line : split(std::string_view(lines).substr(start, end - start), "\n")) {
      const bool free_text = std::ranges::count(free_text_keys, line.substr(0, line.find('='))) > 0;
      for (const std::string& field : split(line, free_text ? "\n" : " ")) {
        const std::size_t equals = field.find('=');
        if (equals != std::string::npos) record.add(field.substr(0, equals), field.substr(equals + 1));
      }
    }
    start = end;
  }
  return records;
}

Record parse_config(std::string_view text) {
  Record config;
  for (const std::string& line : split(text, "\n")) {
    const std::size_t equals = line.find('=');
    const std::string_view view = line;
    if (equals != std::string::npos)
      config.add(trimmed(view.substr(0, equals)), trimmed(view.substr(equals + 1)));
  }
  return config;
}

std::vector<std::string> split_fields(std::string_view line, std::size_t count) {
  std::vector<std::string> fields;
  while (fields.size() + 1 < count) {
    const std::size_t bar = line.find('|');
    fields.emplace_back(line.substr(0, bar));
    line = bar == std::string_view::npos ? "" : line.substr(bar + 1);
  }
  fields.emplace_back(line);
  return fields;
}

std::int64_t number_or(std::string_view text, std::int64_t otherwise) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? number : otherwise;
}

std::int64_t minutes_or(std::string_view text, std::int64_t otherwise) {
  constexpr auto minutes_in_field = std::to_array<std::int64_t>({0, 1, 60, 1440});
  std::vector<std::string> fields = split(text, "-:");
  if (fields.size() < 2 || fields.size() > minutes_in_field.size()) return otherwise;
  std::ranges::reverse(fields);
  std::int64_t minutes = 0;
  for (std::size_t index = 0; index < fields.size(); ++index)
    minutes += number_or(fields[index], 0) * minutes_in_field.at(index);
  return minutes;
}

std::int64_t tres_or(std::string_view list, std::string_view name, std::int64_t otherwise) {
  for (const std::string& entry : split(list, ",")) {
    if (!entry.starts_with(std::string(name) + "=")) continue;
    char* unit = nullptr;
    double count = std::strtod(entry.c_str() + name.size() + 1, &unit);
    // Slurm abbreviates any count by powers of 1024, and memory starts from M.
    const std::size_t power = std::string_view(name == "mem" ? "MGTP" : " KMG").find(*unit);
    if (power != std::string_view::npos) count = std::ldexp(count, 10 * static_cast<int>(power));
    return static_cast<std::int64_t>(count);
  }
  return otherwise;
}

int count_gpus(std::string_view gres) {
  std::string without_brackets;
  int depth = 0;
  for (const char character : gres) {
    if (character == '(') ++depth;
    if (depth == 0) without_brackets += character;
    if (character == ')') --depth;
  }
  int gpus = 0;
  for (const std::string& entry : split(without_brackets, ",")) {
    const std::vector<std::string> parts = split(entry.starts_with("gres") ? entry.substr(4) : entry, ":/=");
    if (parts.size() > 1 && parts.front() == "gpu") gpus += static_cast<int>(number_or(parts.back(), 0));
  }
  return gpus;
}

}  // namespace linksurvey::site
