#include <algorithm>

#include "linksurvey/survey/crew.hpp"

namespace linksurvey {

LocalCrew::LocalCrew(Machine& machine, int members) {
  for (int member = 0; member < members; ++member) agents_.emplace_back(machine);
}

std::vector<Reply> LocalCrew::ask(std::vector<Order> orders, double /*allowed_seconds*/) {
  // A launcher answers one rank's death by killing the others.
  if (rank_died_) throw RunEnded{Ending::cut_off};
  std::vector<Reply> replies;
  replies.reserve(orders.size());
  for (const Order& order : orders) {
    replies.push_back(agents_.at(order.member).handle(order.request));
    rank_died_ |= replies.back().outcome.cause == Cause::rank_died;
    if (const auto* prepare = std::get_if<Prepare>(&order.request))
      prepared_window_ = prepare->round.window_seconds;
    if (const auto* run = std::get_if<Run>(&order.request)) clock_ = run->opens_at + prepared_window_;
  }
  return replies;
}

}  // namespace linksurvey
