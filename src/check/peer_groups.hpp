#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "rule_context.hpp"

namespace linksurvey::check {

/// Runs are peers only where these agree: buffer size, and whether ranks share a GPU.
using PeerSettings = std::pair<std::uint64_t, bool>;
PeerSettings peer_settings(const results::RunMetrics& run);

/// The levels of some runs of one class and settings, one run for each node. Figures that a rule finds fault
/// with are left out.
PeerLevels peer_levels(std::span<const results::RunMetrics* const> runs, const References& references,
                       int least_nodes);

/// A fleet sorted into nodes and hardware classes, with what is usual in each class.
class PeerGroups {
 public:
  /// Both have to outlive it. `criteria` may be null.
  PeerGroups(const results::ResultSet& fleet, const Criteria* criteria);

  /// Indexes are into the fleet's runs.
  const std::vector<results::JobHistory>& histories() const { return histories_; }
  const results::HardwareClass& class_of(std::size_t run) const { return class_of_run_[run]; }
  References references(std::size_t run) const;

 private:
  struct ClassYardsticks {
    ClassNorms norms;
    const ClassCriteria* criteria = nullptr;
    std::map<PeerSettings, PeerLevels> peers;
  };

  void classify_runs();
  void measure_classes(const Criteria* criteria);

  const results::ResultSet& fleet_;
  std::vector<results::JobHistory> histories_;
  std::vector<results::HardwareClass> class_of_run_;
  std::map<results::HardwareClass, ClassYardsticks> classes_;
  bool criteria_match_nothing_ = false;
};

}  // namespace linksurvey::check
