#pragma once

#include <string>
#include <vector>

namespace linksurvey::inline support {

using TextRow = std::vector<std::string>;

/// Returns the rows as indented lines with aligned columns, safe for a terminal. The first row is the header.
/// A column with nothing under its header is left out, and a table with only a header gives empty text.
std::string table_text(const std::vector<TextRow>& rows);

}  // namespace linksurvey::inline support
