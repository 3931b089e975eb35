#pragma once

#include <string>
#include <vector>

namespace linksurvey::inline support {

using TextRow = std::vector<std::string>;

/// Indented lines with aligned columns, safe for a terminal. The first row is the header; a column with
/// nothing under its header is left out.
std::string table_text(const std::vector<TextRow>& rows);

}  // namespace linksurvey::inline support
