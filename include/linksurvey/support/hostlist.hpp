#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::inline support {

inline constexpr std::size_t max_hosts = 100'000;
inline constexpr std::size_t max_name_bytes = 128;

/// The names of a Slurm host list such as "gpu[001-064,070],r[1-2]n[1-4]", in order and each once.
/// Throws InputError if it is malformed or has more than `max_hosts` names.
std::vector<std::string> expand_hostlist(std::string_view list);

/// A host list, or "@FILE": names or host lists, one a line or with commas, under an optional header.
/// `note` is told of each line that is skipped, other than blank lines and comments.
std::vector<std::string> read_hostlist_argument(std::string_view argument,
                                                const std::function<void(std::string_view)>& note = {});

/// A short host list that expands to exactly these names.
std::string fold_hostlist(std::vector<std::string> names);

/// Orders "n2" before "n10".
bool host_before(std::string_view first, std::string_view second);

}  // namespace linksurvey::inline support
