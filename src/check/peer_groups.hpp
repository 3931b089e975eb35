#pragma once

#include <map>

#include "rule_context.hpp"

namespace linksurvey::check {

/// Runs are peers only where these agree: buffer size, and whether ranks share a GPU.
using PeerSettings = std::pair<std::uint64_t, bool>;
PeerSettings peer_settings(const results::RunMetrics& run);

/// The levels of some runs of one class and settings, one run for each node. Figures that a rule finds fault
/// with are left out.
PeerLevels peer_levels(std::span<const results::RunMetrics* const> runs, const References& references,
                       int least_nodes);

/// What is usual in each hardware class of a fleet.
class PeerGroups {
 public:
  /// Both have to outlive it. `criteria` may be null.
  PeerGroups(const results::ResultSet& fleet, const Criteria* criteria);

  References references(const results::RunMetrics& run) const;

 private:
  struct ClassReferences {
    ClassNorms norms;
    const ClassCriteria* criteria = nullptr;
    std::map<PeerSettings, PeerLevels> peers;
  };

  std::map<results::HardwareClass, ClassReferences> classes_;
  bool criteria_match_nothing_ = false;
};

}  // namespace linksurvey::check
