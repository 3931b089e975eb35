#include "kernel_files.hpp"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>

#include "linksurvey/hardware/evidence.hpp"
#include "linksurvey/model/column.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::hardware {

std::filesystem::path system_root() { return "/"; }

std::string read_attribute(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return std::string(trimmed(text.view()));
}

std::string field_of(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, "\n")) {
    if (!line.starts_with(key)) continue;
    const bool is_whole_key = line.find_first_of(": \t", key.size()) == key.size();
    if (is_whole_key) return std::string(trimmed(line.substr(key.size() + 1)));
  }
  return "";
}

std::int64_t count_in(std::string_view text) {
  std::int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const bool is_number = error == std::errc{} && end == text.data() + text.size();
  return is_number && count >= 0 ? count : unknown_count;
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

bool is_present(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::exists(std::filesystem::symlink_status(path, error));
}

}  // namespace linksurvey::hardware
