#pragma once

#include <span>

#include "linksurvey/check/verdict.hpp"
#include "retest.hpp"

namespace linksurvey::check {

/// The share that a dip left of the rates it hit, in an item's own run and in another of its job. Unknown
/// where there was none.
struct Dips {
  double own = unknown_quantity;
  double other = unknown_quantity;
};

/// One node's findings over time. A failure or a gap stays open until a run that could have shown it does
/// not.
class OpenItems {
 public:
  explicit OpenItems(const results::ResultSet& fleet) : jobs_(fleet.jobs()) {}

  /// Jobs come in order of time, and so do their runs.
  void take_job(std::span<const RuleContext> runs);

  /// As they are reported after the last job. `own` leaves out those of earlier ones.
  std::vector<Finding> findings(bool own) const;

 private:
  /// Returns whether the item is still open. `fresh` are the findings of `run`, which take over what they
  /// repeat.
  bool retest(Item& item, const RuleContext& run, std::vector<Item>& fresh, Dips dips) const;

  std::span<const results::Job> jobs_;
  std::vector<Item> items_;
  const results::RunMetrics* last_run_ = nullptr;
};

}  // namespace linksurvey::check
