#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::inline support {

std::string lower_case(std::string_view text);

std::string_view trimmed(std::string_view text);

/// The trimmed, non-empty pieces between any of `separators`.
std::vector<std::string> split(std::string_view text, std::string_view separators);

/// Safe on a terminal: control characters and bytes that are not UTF-8 are written as \xNN.
std::string printable(std::string_view text);

/// One shell word, quoted where it has to be.
std::string shell_word(std::string_view text);

/// A variable of the environment, or empty.
std::string environment(const char* name);

/// The file as UTF-8 with no byte-order mark. Throws InputError if it is unreadable or over `max_bytes`.
std::string read_text_file(const std::filesystem::path& path, std::size_t max_bytes);

}  // namespace linksurvey::inline support
