#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::inline support {

std::string lower_case(std::string_view text);

std::string_view trimmed(std::string_view text);

/// Splits at any character of `separators`, trims each piece, and drops the empty pieces.
std::vector<std::string> split(std::string_view text, std::string_view separators);

/// Makes text safe to print on a terminal. Control characters, those that change the direction of text, and
/// invalid UTF-8 are written as \xNN.
std::string printable(std::string_view text);

/// Quotes the text, if necessary, so that a shell reads it as one word.
std::string shell_word(std::string_view text);

/// The value of an environment variable, or empty text if it is not set.
std::string environment(const char* name);

/// Returns the file's text without a byte-order mark. A file whose mark says UTF-16 is converted to UTF-8.
/// Throws InputError if the file is unreadable or over `max_bytes`.
std::string read_text_file(const std::filesystem::path& path, std::size_t max_bytes);

}  // namespace linksurvey::inline support
