#pragma once

#include <map>
#include <set>
#include <string>

namespace linksurvey::importer {

/// A file's path without the extension of a log. "n1.out" and "n1.err" in one folder belong together.
std::string log_identity(const std::string& file);

/// A short name for each identity, by which it differs from the others: "logs/n1.txt" gives "n1", and so does
/// "n1/output.txt" beside "n2/output.txt".
std::map<std::string, std::string> names_of_files(const std::set<std::string>& files);

/// The text with a hyphen for each character that a node's name cannot have.
std::string as_node_name(std::string_view text);

}  // namespace linksurvey::importer
