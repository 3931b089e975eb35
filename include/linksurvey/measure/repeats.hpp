#pragma once

#include <optional>
#include <set>
#include <vector>

#include "linksurvey/measure/plan.hpp"

namespace linksurvey::measure {

/// Measures some rows of a run once more, one step at a time.
///
/// If a rate comes out clearly better, its first measurement lay in a dip, and the steps that ran just before
/// and after it may have too. Those are then repeated as well, until the ends of the dip are reached. That
/// mends rates that nothing else would show to be low, such as the total of a node's only socket.
class Repeats {
 public:
  /// `rows` are indexes into the node's measurements.
  Repeats(const Plan& plan, const NodeResult& node, const std::vector<std::size_t>& rows, Attempt attempt);

  /// Appends the next step to the plan, whose other steps must have run. Returns false where none is left.
  bool add_next_step(Plan& plan, const NodeResult& node);

 private:
  /// A step of the plan by its index, and the GPUs with which it is repeated.
  using Choice = std::pair<std::size_t, GpuList>;

  void choose(Choice choice);
  void choose_neighbours(const Plan& plan, std::size_t step);

  Attempt attempt_;
  std::set<Choice> chosen_;
  std::set<Choice> waiting_;
  std::optional<std::size_t> last_step_;
  double total_before_ = 0;  ///< Of the rates of the last step, before it was repeated
};

/// Folds the rows from `first_new` on, which a repeated step has just given, into that step's earlier rows.
/// Noise only slows a transfer, so the best attempt is kept, with the rates of the next two.
void keep_best_attempt(const Step& step, std::vector<Measurement>& rows, std::size_t first_new);

}  // namespace linksurvey::measure
