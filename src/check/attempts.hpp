#pragma once

#include "limits.hpp"

// Step 4 of the rule in docs/findings.md: which measurements count for a check, and whether they confirm a
// low value.

namespace linksurvey::check {

/// All that a node's runs have measured for one check.
struct Attempts {
  const results::RunMetrics* run = nullptr;  ///< The run that gave `value`; null if no result counts
  std::size_t job = 0;                       ///< The index of that run's job among the node's jobs
  double value = unknown_quantity;
  double lowest_run = unknown_quantity;  ///< The value of that job's worst run
  std::vector<float> values;             ///< The attempts of the jobs that were looked at, oldest run first
  /// How many of the latest measurements in a row were low. Measurements that one dip could have slowed count
  /// as one.
  int low_in_a_row = 0;

  /// The members below say why the jobs after `job` have no result that counts. If `run` is null, they say
  /// why no job has one.
  bool cannot_apply = false;
  Doubt doubt = Doubt::no_result;
  const results::RunMetrics* disturbed_run = nullptr;
  double disturbed_value = unknown_quantity;
};

/// Finds the value that a check has after the history's current job, and how often in a row it was low. If no
/// result counts, it says why.
Attempts attempts_at(const History& history, const Part& part, const Measurand& measurand,
                     const Limits& limits);

/// Returns how a low value is confirmed by its own measurements, or `none` if it could still be a dip. The
/// part's other rates are not considered here. `attempts` must have a result.
Proof proof_of(const Attempts& attempts, const Measurand& measurand);

}  // namespace linksurvey::check
