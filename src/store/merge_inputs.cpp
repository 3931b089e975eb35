#include "merge_inputs.hpp"

#include <fmt/format.h>

#include <map>

#include "validate.hpp"

namespace linksurvey::store {
namespace {

/// Adds every .part and .h5 file in the folder and its subfolders to `found`. Symbolic links to folders are
/// not followed, since they may loop. A folder that cannot be listed is reported to `skip`.
void search_folder(const std::filesystem::path& folder, std::vector<std::filesystem::path>& found,
                   const std::function<void(std::string_view)>& skip) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    std::error_code vanished;
    if (entry->is_directory(vanished)) {
      if (!entry->is_symlink(vanished)) search_folder(path, found, skip);
    } else if (path.extension() == ".part" || path.extension() == ".h5") {
      found.push_back(path);
    }
  }
  if (error) skip(fmt::format("cannot read {}: {}", folder.string(), error.message()));
}

}  // namespace

std::filesystem::path path_identity(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::path resolved = std::filesystem::canonical(path, error);
  return error ? path : resolved;
}

std::vector<MergeInput> find_merge_inputs(const MergeRequest& request,
                                          const std::function<void(std::string_view)>& skip) {
  std::map<std::filesystem::path, MergeInput> inputs;  // By canonical path
  std::vector<std::filesystem::path> found_in_folders;
  for (const std::filesystem::path& path : request.inputs) {
    std::error_code error;
    const std::filesystem::file_status status = std::filesystem::status(path, error);
    if (is_directory(status)) {
      search_folder(path, found_in_folders, skip);
    } else if (!error) {  // It is a file that exists
      inputs.try_emplace(path_identity(path),
                         MergeInput{.path = path, .may_skip = path.extension() == ".part"});
    } else if (path.extension() == ".parts" && status.type() == std::filesystem::file_type::not_found) {
      // A run that completes removes its folder of parts, and one that never starts makes none.
      skip(fmt::format("{} does not exist", path.string()));
    } else {
      refuse_input(path, error.message());
    }
  }
  const std::filesystem::path output = path_identity(request.output);
  // These come second, so that a file that was also named keeps its entry from above.
  for (const std::filesystem::path& path : found_in_folders) {
    const std::filesystem::path identity = path_identity(path);
    inputs.try_emplace(identity,
                       MergeInput{.path = path, .may_skip = true, .is_earlier_output = identity == output});
  }
  std::vector<MergeInput> sorted;
  sorted.reserve(inputs.size());
  for (auto& [identity, input] : inputs) sorted.push_back(std::move(input));
  return sorted;
}

}  // namespace linksurvey::store
