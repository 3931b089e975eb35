#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/model/node.hpp"

namespace linksurvey::store {

struct MergeRequest {
  std::vector<std::filesystem::path> inputs;  ///< Surveys, parts, and folders to search for both
  std::filesystem::path output;
  bool replace = false;
  std::vector<ExpectedNode> expected;  ///< What these say of a node overrides what the inputs say
};

struct MergeAccount {
  std::size_t files = 0;    ///< Inputs that could be read
  std::size_t skipped = 0;  ///< Inputs that could not
  std::size_t nodes = 0;
  std::size_t runs = 0;  ///< More than `nodes` where a node was surveyed again
  std::size_t duplicates = 0;
  std::vector<std::string> unfinished;  ///< Reported, but with no finished run
  std::vector<std::string> unreported;  ///< Expected, but with no run at all
};

/// Writes one survey with every run of every node once, from its most complete copy. The result does not
/// depend on the order of the inputs. A damaged part, or anything unreadable in a folder, is passed to
/// `warn` and skipped, and the nodes that it may have held are recorded as silent. Any other failure is an
/// InputError.
MergeAccount merge_surveys(const MergeRequest& request, const std::function<void(std::string_view)>& warn);

}  // namespace linksurvey::store
