#pragma once

#include <map>

#include "linksurvey/survey/job.hpp"
#include "messages.hpp"

namespace linksurvey {

struct RollCall {
  Roster roster;
  /// On rank 0 only: each node's name by its leader's rank, and whether every rank answered.
  std::map<int, std::string> leaders;
  bool all_answered = true;
};

/// Groups the job's ranks by node, through rank 0. A rank that does not answer in time is left out.
/// None where rank 0 itself does not answer.
std::optional<RollCall> call_roll(Postbox& postbox, const RankTask& task, double patience_seconds);

}  // namespace linksurvey
