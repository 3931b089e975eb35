#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "inquiry.hpp"

namespace linksurvey {

/// Runs are peers only where these agree: buffer size, and whether ranks share a GPU.
using PeerSettings = std::pair<std::uint64_t, bool>;
PeerSettings peer_settings(const DigestedRun& run);

/// The levels of some runs of one class and settings, one run for each node. Figures that a rule finds fault
/// with are left out.
PeerLevels peer_levels(std::span<const DigestedRun* const> runs, const Yardsticks& yardsticks,
                       int least_nodes);

/// A fleet sorted into nodes and hardware classes, with what is usual in each class.
class Peerage {
 public:
  /// Both have to outlive it. `criteria` may be null.
  Peerage(const FleetDigest& fleet, const Criteria* criteria);

  /// Indexes are into the fleet's runs.
  const std::vector<JobHistory>& histories() const { return histories_; }
  const HardwareClass& class_of(std::size_t run) const { return class_of_run_[run]; }
  Yardsticks yardsticks(std::size_t run) const;

 private:
  struct ClassYardsticks {
    ClassNorms norms;
    const ClassCriteria* criteria = nullptr;
    std::map<PeerSettings, PeerLevels> peers;
  };

  void classify_runs();
  void measure_classes(const Criteria* criteria);

  const FleetDigest& fleet_;
  std::vector<JobHistory> histories_;
  std::vector<HardwareClass> class_of_run_;
  std::map<HardwareClass, ClassYardsticks> classes_;
  bool criteria_match_nothing_ = false;
};

}  // namespace linksurvey
