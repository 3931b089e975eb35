#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// Readers for sysfs and procfs. Each gives an empty or unknown result where the file cannot be read.

namespace linksurvey::hardware {

/// The file's text, without the white space around it.
std::string read_attribute(const std::filesystem::path& path);

/// Returns the rest of the first line that begins with `key` and a colon or blank. "Device Minor: 3" and
/// "TOTAL_ERR_COR 3" both give "3". The result is empty if there is no such line.
std::string field_of(std::string_view text, std::string_view key);

/// Parses the whole text as a number that is not negative. "12" gives 12, but "12 kB", "-3" and an empty text
/// give unknown_count.
std::int64_t count_in(std::string_view text);

/// The folder's entries, sorted by name.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// Whether the path exists. A symbolic link counts even if its target does not exist.
bool is_present(const std::filesystem::path& path);

}  // namespace linksurvey::hardware
