#include "roles.hpp"

#include <fmt/format.h>

#include "linksurvey/model/units.hpp"
#include "linksurvey/store/part_file.hpp"

namespace linksurvey {

std::filesystem::path Rank::part_of(const std::string& node) const {
  return part_path(roll.roster.output, {.name = node, .run = identity.run});
}

NodePatience Rank::node_patience() const {
  // A round is two steps, each with its deadline.
  constexpr double slack_seconds = 5;
  const Settings& settings = task.node.settings;
  const double round_seconds = 2 * settings.timeout_seconds + slack_seconds;
  // Blind, allow the other node this one's time again, and a deadline for each GPU.
  const double all_gpus_hang = static_cast<double>(roll.roster.members.size()) * settings.timeout_seconds;
  return {round_seconds, round_seconds + all_gpus_hang + settings.soak_seconds + monotonic_seconds() - began};
}

std::string merge_advice(const std::filesystem::path& part) {
  return fmt::format("'linksurvey merge' can use what is in {}", part.parent_path().string());
}

}  // namespace linksurvey
