#pragma once

#include <deque>
#include <map>
#include <span>

#include "rule_context.hpp"

namespace linksurvey::check {

/// Runs are peers only where these agree: buffer size, and whether ranks share a GPU.
using PeerSettings = std::pair<std::uint64_t, bool>;
PeerSettings peer_settings(const results::RunMetrics& run);

/// The levels of some runs of one class and settings, one run for each node. Figures that a rule finds fault
/// with are left out.
PeerLevels peer_levels(std::span<const results::RunMetrics* const> runs, const References& references,
                       int least_nodes);

/// What each run is held against: the latest run that each node of its class had at that time.
class PeerGroups {
 public:
  /// Both have to outlive it. `criteria` may be null.
  PeerGroups(const results::ResultSet& fleet, const Criteria* criteria);

  const References& references(const results::RunMetrics& run) const { return by_ordinal_[run.ordinal]; }

 private:
  /// One run for each node.
  struct Members {
    std::map<std::string_view, const results::RunMetrics*> runs;
    std::size_t new_runs = 0;  ///< Since they were last fitted

    void add(const results::RunMetrics& run);
    /// Nothing until a tenth of them is new, which keeps the work linear in the number of jobs.
    std::vector<const results::RunMetrics*> take_for_fit(bool forced);
  };
  struct Peers : Members {
    References references;
    std::string job;  ///< The last that they were fitted in
  };
  struct Class : Members {
    References references;
    std::map<PeerSettings, Peers> peers;
  };

  void take_wave(std::span<const results::Job> jobs, const Criteria* criteria);
  void fit(Peers& peers, const References& of_class, const std::string& job);

  std::map<results::HardwareClass, Class> classes_;
  std::deque<ClassNorms> norms_;
  std::deque<PeerLevels> levels_;
  std::vector<References> by_ordinal_;
};

}  // namespace linksurvey::check
