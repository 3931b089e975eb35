#include "history.hpp"

#include <algorithm>
#include <utility>

#include "linksurvey/model/imported.hpp"

namespace linksurvey::check {
namespace {

using results::RunMetrics;

/// Whether two ids are both known and are different.
bool differ(const std::string& first, const std::string& second) {
  return !first.empty() && !second.empty() && first != second;
}

/// Whether the run's list of GPUs can be trusted. A run that was killed early lists none, although the node
/// has GPUs. A run that refused to start has counted them, even if it found none.
bool has_counted_gpus(const RunMetrics& run) {
  return !run.gpus.empty() || run.facts.node.ending == Ending::refused;
}

}  // namespace

History::History(const results::ResultSet& fleet, const results::NodeHistory& node, MissedJob missed)
    : fleet_(fleet), node_(node), missed_(missed) {}

/// Returns when the node's last run in that job started, in Unix seconds. The result is never before the
/// start of the job, even if the node's clock says so.
double History::time_of(std::size_t job) const {
  const RunMetrics& last = *node_.jobs[job].back();
  return std::max(last.facts.node.started_unix_seconds, fleet_.jobs()[last.job].start);
}

bool History::advance() {
  if (is_at_end()) return false;
  const std::size_t index = next_job_++;
  const results::JobRuns& runs = node_.jobs[index];
  const bool is_survey_after_import =
      hardware_ != nullptr && is_imported(hardware_->facts.node) && !is_imported(runs.back()->facts.node);
  if (is_survey_after_import) {
    // A node's imported logs always come before its surveys, and stop counting at the first of those.
    first_job_ = index;
    hardware_ = nullptr;
    requests_ = {};
  }
  note_requests_up_to(index);
  note_hardware(runs);
  note_order(index);
  return true;
}

/// Records the tests that the node's job `index` asked for. A node that missed a job still needs results for
/// that job's tests, so those are recorded too, at the missed job's place in time.
void History::note_requests_up_to(std::size_t index) {
  const bool missed_job_is_pending = missed_.example != nullptr && !is_missed_job_noted_;
  const bool missed_an_earlier_job = missed_job_is_pending && missed_.unix_seconds <= time_of(index);
  const bool missed_the_latest_job = missed_job_is_pending && is_silent();

  if (missed_an_earlier_job) {
    // The results of job `index` are newer than the missed job, and so they count.
    note_requests(*missed_.example, /*outdates_jobs_before=*/index);
    is_missed_job_noted_ = true;
  }
  for (const RunMetrics* run : node_.jobs[index]) note_requests(*run, /*outdates_jobs_before=*/index);
  // Even the results of job `index` are older than the missed job.
  if (missed_the_latest_job) note_requests(*missed_.example, /*outdates_jobs_before=*/index + 1);
}

/// Records the run as the latest request for each metric that it asked for, and for its kind of soak.
void History::note_requests(const RunMetrics& run, std::size_t outdates_jobs_before) {
  const Request request{&run, outdates_jobs_before};
  for (MetricId id = 0; id < metric_count; ++id) {
    if (run.asked[id]) requests_[id] = request;
  }
  const Soak soak = soak_of(run);
  if (soak.seconds <= 0) return;
  std::erase_if(soaks_, [&](const SoakRequest& known) {
    return known.soak.seconds == soak.seconds && known.soak.heat == soak.heat;
  });
  soaks_.push_back({soak, request});
}

/// Updates `hardware_`, `earlier_hardware_` and `most_cards_` after a job. `hardware_` becomes the job's
/// latest finished run, or else its latest run that counted the GPUs. If the chosen run did not count them,
/// `hardware_` stays that of an earlier job. `most_cards_` starts again at 0 for another chassis.
void History::note_hardware(const results::JobRuns& job) {
  // A finished run is preferred, and then one that counted the GPUs. Of equal runs, the later one wins.
  const auto preference = [](const RunMetrics* run) {
    return std::pair(run->facts.node.ending == Ending::finished, has_counted_gpus(*run));
  };
  const RunMetrics* best = job.front();
  for (const RunMetrics* run : job) {
    if (preference(run) >= preference(best)) best = run;
  }
  earlier_hardware_ = hardware_;
  const bool is_new_machine =
      hardware_ == nullptr || differ(hardware_->facts.node.serial, best->facts.node.serial);
  if (is_new_machine) most_cards_ = 0;
  if (hardware_ == nullptr || has_counted_gpus(*best)) hardware_ = best;
  for (const RunMetrics* run : job) most_cards_ = std::max(most_cards_, results::card_addresses(*run).size());
}

/// Finds the oldest job that may really have run after the new job `index`, or else takes `index` itself. It
/// stores the answer for `oldest_job_in_doubt`, which is called for each of the node's rates.
void History::note_order(std::size_t index) {
  std::size_t oldest = first_job_;
  while (oldest < index && !is_order_in_doubt(*job(oldest).front(), *job(index).front())) ++oldest;
  oldest_in_doubt_.push_back(oldest);
}

bool History::counts(const RunMetrics& run, const Part& part) const {
  if (&run == hardware_) return true;
  const NodeResult& then = run.facts;
  const NodeResult& now = hardware_->facts;
  if (differ(then.node.serial, now.node.serial)) return false;
  if (part.kind == Part::memory) return then.numa_nodes.size() == now.numa_nodes.size();
  // A total depends on how many other GPUs ran beside it.
  const bool is_total = part.kind == Part::pair || part.kind == Part::uplink || part.kind == Part::socket ||
                        part.kind == Part::all_gpus;
  if (is_total && (then.gpus.size() != now.gpus.size() || then.node.share_gpu != now.node.share_gpu))
    return false;
  return std::ranges::all_of(part.gpus, [&](GpuPosition gpu) {
    return gpu < std::ssize(then.gpus) && gpu < std::ssize(now.gpus) &&
           !differ(then.gpus[gpu].uuid, now.gpus[gpu].uuid);
  });
}

bool History::is_order_in_doubt(const RunMetrics& earlier, const RunMetrics& later) const {
  return results::is_order_in_doubt(fleet_.jobs()[earlier.job], fleet_.jobs()[later.job]);
}

Latest History::latest(const Part& part, const Measurand& measurand, const RunMetrics* until) const {
  Latest best;
  // Go back from the current job until one has a result. The loop counts down from one past each job.
  for (std::size_t after = next_job_; after > first_job_ && best.run == nullptr; --after) {
    for (const RunMetrics* run : node_.jobs[after - 1]) {
      if (!counts(*run, part) || (until != nullptr && run->job > until->job)) continue;
      const Result result = result_in(*run, part, measurand);
      // The comparison is negated so that it also holds for the first result, when the best value is NaN.
      const bool is_best_so_far = !(result.value <= best.result.value);
      if (result.availability == results::Availability::measured && is_best_so_far) best = {run, result};
    }
  }
  return best;
}

bool are_different_machines(const RunMetrics& first, const RunMetrics& second) {
  const std::string& serial = first.facts.node.serial;
  if (!serial.empty() && !second.facts.node.serial.empty()) return serial != second.facts.node.serial;
  bool compared_any = false;
  for (const GpuRecord& one : first.facts.gpus) {
    for (const GpuRecord& other : second.facts.gpus) {
      if (one.uuid.empty() || other.uuid.empty()) continue;
      if (one.uuid == other.uuid) return false;
      compared_any = true;
    }
  }
  return compared_any;
}

bool outlasts_dips(const RunMetrics& run, const Measurand& measurand) {
  return all_metrics()[measurand.metric].test == TestKind::soak &&
         run.facts.node.soak_seconds >= thresholds.soak_window_seconds;
}

}  // namespace linksurvey::check
