#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace linksurvey::output {

// Both functions check every survey before they write a byte. They throw InputError for a file that cannot be
// read, and for simulated results together with real ones.

/// Writes a header, and one row for each measurement. A run that is given twice is written once.
void export_csv(const std::vector<std::string>& surveys, std::ostream& out);

/// Writes one JSON object. It has each run with its hardware, the same rows as the CSV, and the expected
/// nodes.
void export_json(const std::vector<std::string>& surveys, std::ostream& out);

}  // namespace linksurvey::output
