#pragma once

#include <map>
#include <set>
#include <string>

namespace linksurvey::importer {

/// Returns a file's path without its log extension, and without the words that only name a test or an output
/// stream. Files with the same identity come from one host. For example, "n1.out", "err/n1" and "n1_h2d.txt"
/// all give "n1".
std::string log_identity(const std::string& file);

/// Maps the `log_identity` of each file to a short name that tells it from the others. "logs/n1.txt" gets
/// "n1", and so does "n1/output.txt" beside "n2/output.txt".
std::map<std::string, std::string> names_of_files(const std::set<std::string>& files);

/// Makes a valid node name of any text: "/logs/rack 1" gives "logs-rack-1". It cuts the text to 100 bytes,
/// puts a hyphen for each character that a name cannot have, and drops leading hyphens. If nothing is left,
/// the name is "unnamed".
std::string as_node_name(std::string_view text);

}  // namespace linksurvey::importer
