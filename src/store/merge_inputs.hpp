#pragma once

#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "linksurvey/store/merge.hpp"

namespace linksurvey::store {

struct MergeInput {
  std::filesystem::path path;
  /// Whether the merge goes on if this file is unreadable. It is false only for a survey that the user named.
  bool may_skip = false;
  /// Whether this is the output file itself, found in an input folder. It is read so that its results are
  /// kept.
  bool is_earlier_output = false;
};

/// Returns the canonical path, so that two names of one file compare equal. A path that cannot be resolved,
/// such as that of a file that does not exist yet, is returned as it is.
std::filesystem::path path_identity(const std::filesystem::path& path);

/// Returns the files that were named and those in the named folders, each once and sorted by path. Calls
/// `skip` for a folder that cannot be listed, and for a *.parts folder that does not exist. Throws InputError
/// for any other named path that does not exist.
std::vector<MergeInput> find_merge_inputs(const MergeRequest& request,
                                          const std::function<void(std::string_view)>& skip);

}  // namespace linksurvey::store
