#include "roles.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/store/part_file.hpp"

namespace linksurvey::runner {

double liveness_timeout(const RankTask& task) {
  return std::max(task.node.settings.timeout_seconds, least_liveness_seconds);
}

std::filesystem::path RankContext::part_of(const std::string& node) const {
  return store::part_path(peers.node_ranks.output, {.name = node, .run = identity.run});
}

NodeTimeouts RankContext::node_timeouts() const {
  constexpr double slack_seconds = 5;
  const measure::Settings& settings = task.node.settings;
  // A round is first prepared and then run, and each of the two may take the whole timeout.
  const double round_seconds = 2 * settings.timeout_seconds + slack_seconds;

  // If the other node's part file cannot be seen, nothing shows its progress, so the wait must cover its
  // whole survey. That length is unknown, so it is estimated from this node's own survey.
  const double own_seconds_so_far = monotonic_seconds() - began;
  const double own_gpus = static_cast<double>(peers.node_ranks.members.size());
  const double seconds_if_all_gpus_hang = own_gpus * settings.timeout_seconds;
  const double survey_seconds = own_seconds_so_far + seconds_if_all_gpus_hang + settings.soak_seconds;

  return {.unchanged_seconds = round_seconds, .unseen_seconds = survey_seconds + round_seconds};
}

void release_members(const RankContext& context, const Release& release) {
  for (const Member& member : std::span(context.peers.node_ranks.members).subspan(1))
    post(context.transport, member.rank, release);
}

void remove_part(const RankContext& context) {
  const std::filesystem::path part = context.part_of(context.identity.name);
  // Errors are ignored. Removing the folder fails, as it should, while other nodes' part files are still in
  // it.
  std::error_code ignored;
  std::filesystem::remove(part, ignored);
  std::filesystem::remove(part.parent_path(), ignored);
}

std::string merge_advice(const std::filesystem::path& part) {
  return fmt::format("'linksurvey merge' can use what is in {}", part.parent_path().string());
}

}  // namespace linksurvey::runner
