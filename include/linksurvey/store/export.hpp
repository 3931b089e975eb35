#pragma once

#include <filesystem>
#include <ostream>
#include <vector>

namespace linksurvey::store {

// Both check every survey before they write a byte. They throw InputError for a file that cannot be read,
// and for simulated results together with real ones.

/// A header, and one row for each measurement.
void export_csv(const std::vector<std::filesystem::path>& surveys, std::ostream& out);

/// One object with the nodes and their hardware, the same rows, and the expected nodes.
void export_json(const std::vector<std::filesystem::path>& surveys, std::ostream& out);

}  // namespace linksurvey::store
