#include "linksurvey/store/input_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"

namespace linksurvey::store {

void InputSummary::note_origin(bool simulated, const std::filesystem::path& file) {
  if (simulated) {
    simulated_file_ = file;
  } else {
    real_file_ = file;
  }
  if (simulated_file_ && real_file_) {
    throw InputError(fmt::format("{} is simulated and {} is real: the two are never mixed",
                                 simulated_file_->string(), real_file_->string()));
  }
}

void InputSummary::expect(const std::vector<ExpectedNode>& nodes) {
  for (const ExpectedNode& node : nodes) {
    // A node that is not yet listed is added as it is, and the lines below then change nothing.
    ExpectedNode& known = expected_.try_emplace(node.name, node).first->second;
    if (!node.partition.empty()) known.partition = node.partition;
    // An unknown time is NaN. It never counts as earlier, and fmax ignores it.
    const bool is_earlier = node.silent_since_unix_seconds < known.silent_since_unix_seconds;
    const bool keeps_known_reason = is_earlier && !known.reason.empty();
    if (!node.reason.empty() && !keeps_known_reason) known.reason = node.reason;
    known.silent_since_unix_seconds =
        std::fmax(known.silent_since_unix_seconds, node.silent_since_unix_seconds);
  }
}

std::vector<ExpectedNode> InputSummary::expected() const {
  std::vector<ExpectedNode> nodes;
  nodes.reserve(expected_.size());
  for (const auto& [name, node] : expected_) nodes.push_back(node);
  std::ranges::sort(nodes, host_before, &ExpectedNode::name);
  return nodes;
}

}  // namespace linksurvey::store
