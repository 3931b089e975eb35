#include "linksurvey/measure/repeats.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "gpu_sets.hpp"

namespace linksurvey::measure {
namespace {

/// A dip lowers a rate by 10% or more. A repeat that is 5% faster is taken as a sign of one.
constexpr double gain_after_dip = 1.05;
/// So many steps before and after a dip are repeated. With only one, noise could end the search too early.
constexpr int steps_each_side = 2;

/// Whether the step is worth repeating when a dip was found close to it. That holds for the first attempt of
/// a step whose rates are stored, except in these tests:
/// - Copies inside the GPU do not feel a dip of the host.
/// - A soak or a sweep has so many points that one dip does not matter.
/// - A rate beside a load is low on purpose, so a repeat could not show that it was in a dip.
bool can_lie_in_dip(const Step& step) {
  const TestSpec& spec = spec_of(step.test);
  return step.purpose == Purpose::result && step.attempt == Attempt::first && step.test != TestKind::soak &&
         step.test != TestKind::beside && spec.crosses != Crosses::device_memory &&
         spec.yields != Yields::curve;
}

/// Returns the sum of the stored rates that this step measured, over its GPUs and directions.
double total_rate(const Step& step, const NodeResult& node) {
  double total = 0;
  for (const Measurement& row : node.measurements) {
    if (row.status == Status::ok && gives_row(step, row)) total += row.bytes_per_second;
  }
  return total;
}

/// Whether the cause is a fault of the GPU or its rank, as opposed to a round that could not be measured.
bool is_breakdown(Cause cause) {
  return cause == Cause::timeout || cause == Cause::gpu_error || cause == Cause::data_corrupt ||
         cause == Cause::rank_died;
}

/// Two attempts at one row.
struct AttemptPair {
  Measurement* earlier;
  Measurement* later;
};

/// Whether the later attempt of a step should replace the earlier one. GPUs that ran at once are kept or
/// replaced together, because the best attempt of each could add up to more than their uplink carries. The
/// GPU whose rate changed by the largest factor decides. For example, if one GPU went from 40 to 50 GB/s and
/// another from 50 to 48, the later attempt is better.
bool is_later_better(const std::vector<AttemptPair>& pairs) {
  struct Totals {
    double earlier = 0;
    double later = 0;
  };
  std::map<GpuPosition, Totals> totals;  // For duplex, a GPU's total is the sum of both directions.
  for (const auto& [earlier, later] : pairs) {
    totals[later->gpu].earlier += earlier->bytes_per_second;
    totals[later->gpu].later += later->bytes_per_second;
  }
  double most_gained = 0;
  double most_lost = 0;
  for (const auto& [gpu, total] : totals) {
    most_gained = std::max(most_gained, total.later / total.earlier);
    most_lost = std::max(most_lost, total.earlier / total.later);
  }
  return most_gained > most_lost;
}

/// Merges two attempts at one row into `pair.earlier`, which takes the later measurement if `keep_later` is
/// set. The row also counts the attempt, and remembers the two best rates of the attempts that it does not
/// hold.
void merge_attempts(const AttemptPair& pair, bool keep_later, Attempt attempt) {
  Measurement& kept = *pair.earlier;
  const double rejected_rate = keep_later ? pair.earlier->bytes_per_second : pair.later->bytes_per_second;
  std::vector<double> others{kept.other_bytes_per_second, kept.third_bytes_per_second, rejected_rate};
  std::erase_if(others, [](double rate) { return std::isnan(rate); });
  std::ranges::sort(others, std::greater());
  others.resize(2, unknown_quantity);
  const int attempts = kept.attempts + 1;
  const int retests = kept.retests + (attempt == Attempt::retest ? 1 : 0);

  if (keep_later) kept = std::move(*pair.later);
  kept.attempts = attempts;
  kept.retests = retests;
  kept.other_bytes_per_second = others[0];
  kept.third_bytes_per_second = others[1];
}

}  // namespace

Repeats::Repeats(const Plan& plan, const NodeResult& node, const std::vector<std::size_t>& rows,
                 Attempt attempt)
    : attempt_(attempt) {
  for (const std::size_t index : rows) {
    const Measurement& row = node.measurements[index];
    const auto step = std::ranges::find_if(plan.steps, [&](const Step& one) { return gives_row(one, row); });
    if (step == plan.steps.end()) continue;
    // Some solo tests run on several GPUs at once. The repeat runs on one, in case they did share something.
    const GpuList gpus = row.scope == Scope::solo ? GpuList{row.gpu} : step->gpus;
    choose({step - plan.steps.begin(), gpus});
  }
}

void Repeats::choose(Choice choice) {
  const bool is_new = chosen_.insert(choice).second;
  if (is_new) waiting_.insert(std::move(choice));
}

void Repeats::choose_steps_around(const Plan& plan, std::size_t step) {
  // Walk from the step towards the start of the plan, and then towards its end.
  for (const std::ptrdiff_t stride : {-1, 1}) {
    int found = 0;
    auto index = static_cast<std::ptrdiff_t>(step) + stride;
    for (; index >= 0 && index < std::ssize(plan.steps) && found < steps_each_side; index += stride) {
      const Step& nearby = plan.steps[index];
      if (!can_lie_in_dip(nearby)) continue;
      ++found;
      // A pair or the whole node is repeated as it ran. A solo step is repeated on each of its GPUs
      // separately.
      if (nearby.scope != Scope::solo) {
        choose({static_cast<std::size_t>(index), nearby.gpus});
        continue;
      }
      for (const GpuPosition gpu : nearby.gpus) choose({static_cast<std::size_t>(index), {gpu}});
    }
  }
}

bool Repeats::add_next_step(Plan& plan, const NodeResult& node) {
  // The plan's last step is the previous repeat. Its rows now hold the faster attempt, so if their total has
  // clearly grown, the earlier attempt was in a dip.
  const bool found_dip = last_step_ && total_rate(plan.steps.back(), node) > gain_after_dip * total_before_;
  if (found_dip) choose_steps_around(plan, *last_step_);
  if (waiting_.empty()) return false;

  // A change between near and far memory costs a set-up, so the present placement is finished first.
  auto next = std::ranges::find(waiting_, plan.steps.back().placement,
                                [&](const Choice& choice) { return plan.steps[choice.first].placement; });
  if (next == waiting_.end()) next = waiting_.begin();
  const auto [step_index, gpus] = *next;
  Step step = plan.steps[step_index];
  step.gpus = gpus;
  step.attempt = attempt_;
  last_step_ = step_index;
  total_before_ = total_rate(step, node);
  waiting_.erase(next);
  plan.append(std::move(step), ready_gpus(node));
  return true;
}

void keep_best_attempt(const Step& step, std::vector<Measurement>& rows, std::size_t first_new) {
  std::vector<Measurement> repeated(rows.begin() + static_cast<std::ptrdiff_t>(first_new), rows.end());
  rows.resize(first_new);
  std::vector<AttemptPair> pairs;
  std::vector<Measurement> breakdowns;
  for (Measurement& later : repeated) {
    if (is_breakdown(later.cause)) breakdowns.push_back(later);
    const auto earlier = std::ranges::find_if(rows, [&](const Measurement& row) {
      return row.gpu == later.gpu && row.direction == later.direction && gives_row(step, row);
    });
    if (earlier == rows.end() || earlier->status != Status::ok || later.status != Status::ok) continue;
    // Attempts with different numbers of GPUs are not compared. If one has dropped out between them, the
    // others may be faster for that reason alone.
    const bool are_comparable =
        step.scope == Scope::solo || earlier->concurrent_gpus == later.concurrent_gpus;
    if (are_comparable) pairs.push_back({.earlier = &*earlier, .later = &later});
  }
  const bool keep_later = is_later_better(pairs);
  for (const AttemptPair& pair : pairs) merge_attempts(pair, keep_later, step.attempt);
  // A hang, an error or wrong data is never lost to a better attempt.
  rows.insert(rows.end(), breakdowns.begin(), breakdowns.end());
}

}  // namespace linksurvey::measure
