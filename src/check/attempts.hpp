#pragma once

#include "limits.hpp"

// Step 4 of the rule, for one check: which measurements count, and whether they confirm a low value.

namespace linksurvey::check {

/// What a node's runs say of one measurand of one part.
struct Attempts {
  const results::RunMetrics* run = nullptr;  ///< That gave the value. Null where no result counts
  std::size_t job = 0;                       ///< Of that run, among the node's jobs
  double value = unknown_quantity;
  double lowest_run = unknown_quantity;
  std::vector<float> values;
  /// The measurements in a row that were low, counting only those that are further apart than a dip lasts.
  int low_in_a_row = 0;

  /// About the jobs after `job`, which gave no result that counts.
  bool cannot_apply = false;
  Doubt doubt = Doubt::no_result;
  const results::RunMetrics* disturbed_run = nullptr;
  double disturbed_value = unknown_quantity;
};

Attempts attempts_at(const History& history, const Part& part, const Measurand& measurand,
                     const Limits& limits);

/// What shows a low value to be a fault by its own measurements alone.
Proof proof_of(const Attempts& attempts, const Measurand& measurand);

}  // namespace linksurvey::check
