#pragma once

#include <map>

#include "linksurvey/runner/job.hpp"
#include "messages.hpp"

namespace linksurvey::runner {

struct Handshake {
  NodeRanks node_ranks;
  /// On rank 0 only: each node's name by its leader's rank, and whether every rank answered.
  std::map<Rank, std::string> leaders;
  bool all_answered = true;
};

/// Groups the job's ranks by node, through rank 0. A rank that does not answer in time is left out.
/// None where rank 0 itself does not answer.
std::optional<Handshake> handshake(Transport& transport, const RankTask& task, double timeout_seconds);

}  // namespace linksurvey::runner
