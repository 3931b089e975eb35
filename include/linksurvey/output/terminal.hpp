#pragma once

#include <string>
#include <string_view>

namespace linksurvey::output {

inline constexpr std::size_t terminal_columns = 100;

/// Breaks each line that is longer than `terminal_columns` at a space, or else after a comma. The lines that
/// continue it are indented four columns further than the line itself.
std::string wrapped(std::string_view text);

/// Colours the first word of a line if it is a label such as FAIL or SIMULATED.
std::string coloured(std::string_view text);

}  // namespace linksurvey::output
