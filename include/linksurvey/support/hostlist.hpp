#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::inline support {

inline constexpr std::size_t max_hosts = 100'000;
inline constexpr std::size_t max_name_bytes = 128;

/// Expands a Slurm host list such as "gpu[001-064,070],r[1-2]n[1-4]". The order is kept and duplicates are
/// dropped. Throws InputError if the list is malformed or has more than `max_hosts` names.
std::vector<std::string> expand_hostlist(std::string_view list);

/// Expands an argument that is a host list or "@FILE". The file holds names or host lists, separated by lines
/// or commas. It may also be a table, whose header shows which column has the names. Duplicates are dropped.
/// `note` is called for each skipped line that is not blank or a comment. Throws InputError if a line is not
/// understood, or if the file names no node.
std::vector<std::string> read_hostlist_argument(std::string_view argument,
                                                const std::function<void(std::string_view)>& note = {});

/// Throws InputError if the argument is "@FILE" and `output` is that same file, so that the list is not
/// overwritten.
void check_not_hostlist_file(const std::filesystem::path& output, std::string_view argument);

/// Returns a short host list that expands to these names, each once: n1, n2, n3 and n7 give "n[1-3,7]".
std::string fold_hostlist(std::vector<std::string> names);

/// Whether `first` sorts before `second`. Numbers are compared by value, so "n2" comes before "n10".
bool host_before(std::string_view first, std::string_view second);

}  // namespace linksurvey::inline support
