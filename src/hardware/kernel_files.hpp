#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// Readers for sysfs and procfs. Each gives an empty or unknown result where the file cannot be read.

namespace linksurvey::hardware {

/// Trimmed.
std::string read_attribute(const std::filesystem::path& path);

/// What follows `key`, and a colon if there is one, on the line that begins with it.
std::string field_of(std::string_view text, std::string_view key);

/// A whole number that is not negative, or unknown_count.
std::int64_t count_in(std::string_view text);

/// Sorted.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// True also of a link that leads nowhere.
bool is_present(const std::filesystem::path& path);

}  // namespace linksurvey::hardware
