#pragma once

#include <map>
#include <set>
#include <string>

namespace linksurvey::importer {

/// A file's path without the parts that only name a test or a stream. Files with one identity come from one
/// host: "n1.out" and "n1.err", "out/n1" and "err/n1", or "n1_h2d.txt" and "n1_d2h.txt".
std::string log_identity(const std::string& file);

/// A short name for each identity, by which it differs from the others: "logs/n1.txt" gives "n1", and so does
/// "n1/output.txt" beside "n2/output.txt".
std::map<std::string, std::string> names_of_files(const std::set<std::string>& files);

/// The text with a hyphen for each character that a node's name cannot have.
std::string as_node_name(std::string_view text);

}  // namespace linksurvey::importer
