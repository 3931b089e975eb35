#pragma once

#include <optional>
#include <set>
#include <vector>

#include "linksurvey/measure/plan.hpp"

namespace linksurvey::measure {

/// Measures some rows of a run once more, one step at a time.
///
/// If a rate is clearly better the second time, the host was briefly slow (a dip) during the first. The steps
/// that ran just before and after it may have been slowed too, so they are repeated as well, and so on until
/// a repeat gains nothing. This also corrects rates that have nothing to be compared with, such as the total
/// of a node's only socket.
class Repeats {
 public:
  /// Queues a repeat of the step that measured each of `rows`, which are indexes into the node's
  /// measurements.
  Repeats(const Plan& plan, const NodeResult& node, const std::vector<std::size_t>& rows, Attempt attempt);

  /// Appends the next queued repeat to the plan, or returns false if none is left. If the previous repeat was
  /// clearly faster than its earlier attempt, the steps around that attempt are queued first. All steps of
  /// the plan must have run.
  bool add_next_step(Plan& plan, const NodeResult& node);

 private:
  /// A step of the plan by its index, and the GPUs with which it is repeated.
  using Choice = std::pair<std::size_t, GpuList>;

  /// Queues the repeat, unless it has been queued before.
  void choose(Choice choice);
  /// Queues the two steps before `step` and the two after it. It passes over steps that `can_lie_in_dip`
  /// rejects.
  void choose_steps_around(const Plan& plan, std::size_t step);

  Attempt attempt_;
  std::set<Choice> chosen_;               ///< All repeats that were ever queued
  std::set<Choice> waiting_;              ///< Those that are not yet in the plan
  std::optional<std::size_t> last_step_;  ///< The index of the step that was repeated last
  double total_before_ = 0;               ///< The sum of the last step's rates before it was repeated
};

/// Merges the rows that a repeated step has just added, from `first_new` on, into the step's earlier rows.
/// Noise only slows a transfer, so the faster attempt is kept, and that choice is made once for all rows of
/// the step. Each row also remembers the two best rates of the attempts that it does not hold.
///
/// A new row that cannot be compared with an earlier one is discarded, unless it reports a hang, a CUDA
/// error, a dead rank or wrong data. Then it stays as an extra row.
void keep_best_attempt(const Step& step, std::vector<Measurement>& rows, std::size_t first_new);

}  // namespace linksurvey::measure
