#include "attempts.hpp"

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <ranges>

#include "linksurvey/check/remeasure.hpp"

namespace linksurvey::check {
namespace {

using results::Availability;
using results::RunMetrics;

struct Attempt {
  const RunMetrics* run;
  Result result;
};

/// Whether another GPU of the same socket had a normal rate, which is one that meets both of this GPU's
/// limits. If so, the load on the host did not slow this GPU. The search includes this GPU, so call it only
/// for a low rate. It is false for a part that is not one GPU.
bool did_other_gpu_get_normal_rate(const RunMetrics& run, const Part& part, const Measurand& measurand,
                                   const Limits& limits) {
  if (part.kind != Part::gpu) return false;
  const double normal = std::fmax(limits.fail.value, limits.warn.value);
  const GpuList gpus_on_socket = gpus_of_socket(run.facts, run.facts.gpus[part.gpus.front()].socket);
  return std::ranges::any_of(gpus_on_socket, [&](GpuPosition other) {
    return result_in(run, {Part::gpu, {other}}, measurand).value >= normal;
  });
}

/// Whether another process used a GPU that competes with this part. For one GPU's rate, that is any GPU on
/// its uplink. For totals, host memory and soaks, it is any GPU of the node.
bool is_competing_gpu_in_use(const RunMetrics& run, const Part& part, const MetricKey& key) {
  return std::ranges::any_of(run.facts.gpus, [&](const GpuRecord& gpu) {
    if (!gpu.was_disturbed()) return false;
    if (part.kind != Part::gpu || key.test == TestKind::soak) return true;
    const bool is_on_same_uplink = run.gpus[gpu.gpu].group == run.gpus[part.gpus.front()].group;
    return is_on_same_uplink;
  });
}

/// Returns the reason why a measured result says nothing about the hardware, or `none` if the result counts.
Doubt doubt_about(const RunMetrics& run, const Part& part, const Measurand& measurand, const Result& result,
                  const Limits& limits) {
  if (result.availability == Availability::disturbed) return Doubt::gpu_in_use;
  // Other work only slows a transfer, so it casts no doubt on a good result.
  const bool is_low = result.value < limits.fail.value;
  if (!is_low) return Doubt::none;
  const MetricKey& key = all_metrics()[measurand.metric];
  // Neither the host nor another GPU can slow a copy inside this GPU.
  if (spec_of(key.test).crosses == Crosses::device_memory) return Doubt::none;
  if (is_competing_gpu_in_use(run, part, key)) return Doubt::gpu_in_use;
  if (was_host_busy(run.facts, result) && !did_other_gpu_get_normal_rate(run, part, measurand, limits))
    return Doubt::busy_host;
  // If the near memory was only guessed, the test may have used the wrong memory, so it counts as not made.
  const auto is_guessed = [&](GpuPosition gpu) {
    return is_near_memory_a_guess(run.facts, run.facts.gpus[gpu]);
  };
  return std::ranges::any_of(part.gpus, is_guessed) ? Doubt::no_result : Doubt::none;
}

/// Whether two attempts are at least 10 s apart, so that one dip cannot have slowed both. Simulated runs and
/// imported logs have no real clock, and always count as apart.
bool are_apart(const Attempt& first, const Attempt& second) {
  const NodeRecord& one = first.run->facts.node;
  const NodeRecord& other = second.run->facts.node;
  const bool has_real_clock = !one.simulated && one.started_unix_seconds != 0;
  if (!has_real_clock) return true;
  const double seconds = (one.started_unix_seconds + first.result.at_seconds) -
                         (other.started_unix_seconds + second.result.at_seconds);
  return std::abs(seconds) >= thresholds.seconds_between_measurements;
}

/// Finds the `Attempts` of one check. It goes through the node's jobs from the newest to the oldest. A job is
/// "low" if its value is under the limit for a failure, and "good" if it has any other value.
class JobWalk {
 public:
  JobWalk(const History& history, const Part& part, const Measurand& measurand, const Limits& limits)
      : history_(history), part_(part), measurand_(measurand), limits_(limits) {}

  /// Returns the check's value, and how often in a row it was low. The newest job with a result gives the
  /// value. If that value is low, older low jobs confirm it, back to the first good one.
  ///
  /// There is one exception, for jobs whose order is in doubt. If an older low job may really have run after
  /// all of the newer good ones, the low job gives the value.
  Attempts walk() {
    // The index is unsigned, so the loop counts down from one past each job.
    for (std::size_t after = history_.current_job() + 1; after > oldest_job_to_read(); --after) {
      const std::size_t job = after - 1;
      const bool is_cleared_by_good_job = !is_chosen_value_low() && is_surely_before_good_job(job);
      if (is_cleared_by_good_job) continue;
      collect_attempts_of(job);
      if (attempts_of_job_.empty()) continue;
      const Attempt deciding = deciding_attempt();
      if (deciding.result.value < limits_.fail.value) {
        note_low_job(job, deciding);
        const bool is_enough_to_confirm_any_test = found_.low_in_a_row >= thresholds.variable_measurements;
        if (is_enough_to_confirm_any_test) break;
      } else {
        if (is_chosen_value_low()) break;  // An older good result ends the series of low ones.
        note_good_job(job, deciding);
      }
    }
    std::ranges::reverse(found_.values);  // They were collected newest first.
    return std::move(found_);
  }

 private:
  /// Whether the value that the walk has chosen so far is low. It is false while there is none.
  bool is_chosen_value_low() const { return found_.value < limits_.fail.value; }

  /// Returns the index of the oldest job that can still change the check. Once a good value is chosen, only
  /// jobs that may really have run after it can. Until then, every job can.
  std::size_t oldest_job_to_read() const {
    const bool has_good_value = found_.run != nullptr && !is_chosen_value_low();
    return has_good_value ? history_.oldest_job_in_doubt(found_.job) : history_.first_job();
  }

  /// Whether one of the good jobs so far ran after this job beyond doubt, and so replaces its result.
  bool is_surely_before_good_job(std::size_t job) const {
    return std::ranges::any_of(good_runs_, [&](const RunMetrics* good) {
      return !history_.is_order_in_doubt(*history_.job(job).front(), *good);
    });
  }

  /// Counts a low job's measurements towards confirming the fault. The job also gives the check's value,
  /// unless a newer low job has already given it.
  void note_low_job(std::size_t job, const Attempt& deciding) {
    if (!is_chosen_value_low()) take_value_from(job, deciding);
    note_measurements(/*is_low=*/true);
  }

  /// Remembers a good job, so that the jobs before it can be skipped. If no newer job had a result, this one
  /// also gives the check's value.
  void note_good_job(std::size_t job, const Attempt& deciding) {
    good_runs_.push_back(deciding.run);
    if (found_.run != nullptr) return;
    take_value_from(job, deciding);
    note_measurements(/*is_low=*/false);
  }

  /// Fills `attempts_of_job_` with the job's results that count, the latest first. If a run was disturbed, or
  /// its test could not apply, that is recorded in `found_`. Runs on hardware that has since been replaced
  /// are skipped.
  void collect_attempts_of(std::size_t job) {
    attempts_of_job_.clear();
    for (const RunMetrics* run : std::views::reverse(history_.job(job))) {
      if (!history_.counts(*run, part_)) continue;
      const Result result = result_in(*run, part_, measurand_);
      const bool newer_job_has_result = found_.run != nullptr;
      if (result.availability == Availability::cannot_apply && !newer_job_has_result)
        found_.cannot_apply = true;
      if (result.availability == Availability::not_measured) note_disturbance_behind_missing_result(*run);
      const bool was_measured =
          result.availability == Availability::measured || result.availability == Availability::disturbed;
      if (!was_measured) continue;
      const Doubt doubt = doubt_about(*run, part_, measurand_, result, limits_);
      if (doubt == Doubt::none) {
        attempts_of_job_.push_back({run, result});
      } else {
        note_disturbed(*run, doubt, result.value);
      }
    }
  }

  /// Records a run that has no result as disturbed, if another process used one of the part's GPUs or the
  /// survey was stalled. A result that is missing for any other reason is not recorded.
  void note_disturbance_behind_missing_result(const RunMetrics& run) {
    const auto was_disturbed = [&](GpuPosition gpu) { return run.facts.gpus[gpu].was_disturbed(); };
    if (std::ranges::any_of(part_.gpus, was_disturbed))
      note_disturbed(run, Doubt::gpu_in_use, unknown_quantity);
    const auto was_stalled = [&](const Measurement& row) {
      return row.cause == Cause::stalled && (part_.kind != Part::gpu || part_.has(row.gpu));
    };
    if (std::ranges::any_of(run.missing, was_stalled))
      note_disturbed(run, Doubt::busy_host, unknown_quantity);
  }

  /// Records why a run does not count. Only the latest such run is recorded, and only if no later job has a
  /// result that counts.
  void note_disturbed(const RunMetrics& run, Doubt doubt, double value) {
    if (found_.run != nullptr || found_.disturbed_run != nullptr) return;
    found_.doubt = doubt;
    found_.disturbed_run = &run;
    found_.disturbed_value = value;
  }

  /// Returns the attempt that gives the collected job's value. That is the best one, because noise only slows
  /// a transfer. There are two exceptions. Of soaks that are longer than any dip, the worst one counts. The
  /// ratio of near to far is worked out anew from the job's best rates.
  Attempt deciding_attempt() const {
    const auto value = [](const Attempt& attempt) { return attempt.result.value; };
    Attempt deciding = std::ranges::max(attempts_of_job_, {}, value);
    for (const Attempt& attempt : attempts_of_job_) {
      if (outlasts_dips(*attempt.run, measurand_) && value(attempt) < value(deciding)) deciding = attempt;
    }
    if (measurand_.quantity == Quantity::near_over_far && attempts_of_job_.size() > 1) {
      // A dip during the far copies would raise this ratio. So compute it from the best near and the best far
      // rates.
      deciding.result.value = near_over_far([&](MetricId id) {
        double best = unknown_quantity;
        for (const Attempt& attempt : attempts_of_job_)
          best = std::fmax(best, result_in(*attempt.run, part_, {.metric = id}).value);
        return best;
      });
    }
    return deciding;
  }

  /// Makes this attempt the check's value, and lowers `lowest_run` to the collected job's worst run.
  void take_value_from(std::size_t job, const Attempt& deciding) {
    // If this replaces the value of a newer good job, keep that job's index. With the older index, the result
    // would count as outdated.
    if (found_.run == nullptr) found_.job = job;
    found_.run = deciding.run;
    found_.value = deciding.result.value;
    for (const Attempt& attempt : attempts_of_job_)
      found_.lowest_run = std::fmin(found_.lowest_run, attempt.result.value);
  }

  /// Appends the collected job's values to `found_.values`, newest first. If the job is low, it also raises
  /// `low_in_a_row`: by one for each retry after a pause, and by one for each run that is at least 10 s apart
  /// from the run that was counted last.
  void note_measurements(bool is_low) {
    const bool is_rate = measurand_.quantity == Quantity::rate;
    for (const Attempt& attempt : attempts_of_job_) {
      // A low near-over-far ratio is retried by measuring the near copies again.
      const MetricId metric =
          measurand_.quantity == Quantity::near_over_far ? near_upload_metric() : measurand_.metric;
      const FurtherAttempts further = further_attempts(*attempt.run, part_, metric);
      if (is_rate) found_.values.insert(found_.values.end(), further.values.rbegin(), further.values.rend());
      found_.values.push_back(static_cast<float>(attempt.result.value));
      if (!is_low) continue;
      found_.low_in_a_row += further.retests;
      const bool may_be_same_dip = last_counted_ && !are_apart(attempt, *last_counted_);
      if (may_be_same_dip) continue;
      ++found_.low_in_a_row;
      last_counted_ = attempt;
    }
  }

  const History& history_;
  const Part& part_;
  const Measurand& measurand_;
  const Limits& limits_;
  boost::container::small_vector<Attempt, 4> attempts_of_job_;
  boost::container::small_vector<const RunMetrics*, 4> good_runs_;  ///< One run of each good job so far
  std::optional<Attempt> last_counted_;
  Attempts found_;
};

}  // namespace

Attempts attempts_at(const History& history, const Part& part, const Measurand& measurand,
                     const Limits& limits) {
  return JobWalk(history, part, measurand, limits).walk();
}

double measurements_to_confirm(TestKind test) {
  const bool is_variable = spec_of(test).repeatability == Repeatability::variable && test != TestKind::soak;
  return is_variable ? thresholds.variable_measurements : thresholds.steady_measurements;
}

Proof proof_of(const Attempts& attempts, const Measurand& measurand) {
  if (outlasts_dips(*attempts.run, measurand)) return Proof::lasting;
  // Each of these two is already computed from several rounds, and a dip does not change it enough to make it
  // low.
  if (measurand.quantity == Quantity::overlap_gain || measurand.quantity == Quantity::steadiness)
    return Proof::several_rounds;
  const double needed = measurements_to_confirm(all_metrics()[measurand.metric].test);
  return attempts.low_in_a_row >= needed ? Proof::repeated : Proof::none;
}

}  // namespace linksurvey::check
