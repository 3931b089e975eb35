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
  std::vector<std::filesystem::path> inputs;  ///< Surveys, part files, and folders to search for both
  std::filesystem::path output;
  bool replace = false;                ///< Whether an existing `output` may be overwritten
  std::vector<ExpectedNode> expected;  ///< These entries override those in the inputs
};

/// Says what a merge read and wrote.
struct MergeAccount {
  std::size_t files = 0;    ///< Inputs that could be read
  std::size_t skipped = 0;  ///< Inputs that could not be read
  std::size_t nodes = 0;
  std::size_t runs = 0;                 ///< More than `nodes` if a node was surveyed several times
  std::size_t duplicates = 0;           ///< Further copies of a run, which were dropped
  std::vector<std::string> unfinished;  ///< Nodes that reported, but have no finished run
  std::vector<std::string> unreported;  ///< Nodes that were expected, but have no run
};

/// Writes one survey that holds each run of each node once. If several inputs hold the same run, the most
/// complete copy is used. The order of the inputs does not affect the result.
///
/// A damaged part file, or an unreadable file inside a folder, is reported to `warn` and skipped. The nodes
/// whose results it may have held are recorded as silent (expected, with no result). An unreadable survey
/// that the request names, and any other failure, throws InputError.
MergeAccount merge_surveys(const MergeRequest& request, const std::function<void(std::string_view)>& warn);

}  // namespace linksurvey::store
