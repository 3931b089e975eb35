#include "linksurvey/runner/rank_group.hpp"

namespace linksurvey::runner {

LocalRankGroup::LocalRankGroup(measure::Machine& machine, int members) {
  for (int member = 0; member < members; ++member) servers_.emplace_back(machine);
}

std::vector<Reply> LocalRankGroup::ask(std::vector<RankRequest> requests, double /*allowed_seconds*/) {
  // After a simulated death the run is cut off at the next request, as a real launcher would kill all ranks.
  if (rank_died_) throw RunEnded{Ending::cut_off};
  std::vector<Reply> replies;
  replies.reserve(requests.size());
  for (const RankRequest& request : requests) {
    replies.push_back(servers_.at(request.member).handle(request.request));
    rank_died_ |= replies.back().outcome.cause == Cause::rank_died;
    // No real time passes here, so running a round moves the clock to the end of its window.
    if (const auto* prepare = std::get_if<Prepare>(&request.request))
      prepared_window_seconds_ = prepare->round.window_seconds;
    if (const auto* run = std::get_if<Run>(&request.request))
      clock_ = run->opens_at + prepared_window_seconds_;
  }
  return replies;
}

}  // namespace linksurvey::runner
