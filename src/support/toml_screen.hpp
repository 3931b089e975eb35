#pragma once

#include <string>
#include <string_view>

namespace linksurvey::inline support {

/// Throws InputError: "file:line: cause", on one line whatever the two hold.
[[noreturn]] void refuse_at(std::string_view file, int line, std::string_view cause);

/// The document as toml++ can safely be given it, line for line. toml++ recurses once for each part of a
/// dotted key, and its test for white space is undefined for many letters outside ASCII, so both are refused
/// here. No-break spaces between values, as pasted from a web page, become spaces.
std::string screened_toml(std::string_view text, std::string_view file);

}  // namespace linksurvey::inline support
