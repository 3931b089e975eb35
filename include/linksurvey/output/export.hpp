#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace linksurvey::output {

// Both check every survey before they write a byte. They throw InputError for a file that cannot be read,
// and for simulated results together with real ones.

/// A header, and one row for each measurement. A run that is given twice is written once.
void export_csv(const std::vector<std::string>& surveys, std::ostream& out);

/// One object with the nodes and their hardware, the same rows, and the expected nodes.
void export_json(const std::vector<std::string>& surveys, std::ostream& out);

}  // namespace linksurvey::output
