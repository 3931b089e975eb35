#pragma once

#include <map>
#include <set>
#include <string>

namespace linksurvey::importer {

/// A file's path without the parts that only name a test or a stream. Files with one identity come from one
/// host: "n1.out" and "n1.err", "out/n1" and "err/n1", or "n1_h2d.txt" and "n1_d2h.txt".
std::string log_identity(const std::string& file);

/// Maps the `log_identity` of each file to a short name that tells it from the others. "logs/n1.txt" gets
/// "n1", and so does "n1/output.txt" beside "n2/output.txt".
std::map<std::string, std::string> names_of_files(const std::set<std::string>& files);

/// Makes a valid node name of any text: "/logs/rack 1" gives "logs-rack-1". It cuts the text to 100 bytes,
/// puts a hyphen for each character that a name cannot have, and drops leading hyphens. If nothing is left,
/// the name is "unnamed".
std::string as_node_name(std::string_view text);

}  // namespace linksurvey::importer
