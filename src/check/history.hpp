#pragma once

#include "linksurvey/results/result_set.hpp"
#include "values.hpp"

// Steps 1 and 2 of the rule in docs/findings.md: which checks a node has, and which results count for them.

namespace linksurvey::check {

/// A job that expected the node and got no result from it.
struct MissedJob {
  double unix_seconds = unknown_quantity;
  const results::RunMetrics* example = nullptr;  ///< Another node's run in that job, to show its tests
};

/// The latest run that asked for a metric on this node.
struct Request {
  const results::RunMetrics* run = nullptr;  ///< Null if no run asked for it
  std::size_t outdates_jobs_before = 0;      ///< Results of the node's jobs with a lower index are outdated
};

struct SoakRequest {
  Soak soak;
  Request request;
};

/// A result and the run that gave it. The run is null if there is no result.
struct Latest {
  const results::RunMetrics* run = nullptr;
  Result result;
};

/// Steps through a node's jobs, oldest first, so that the node can be judged as it was after each of them.
class History {
 public:
  History(const results::ResultSet& fleet, const results::NodeHistory& node, MissedJob missed = {});

  /// Moves on to the node's next job, and takes in its hardware and the tests that it asked for. The tests of
  /// a job that the node missed are taken in too. Returns false if there is no next job. It must be called
  /// once before the history is read.
  bool advance();

  /// Jobs from `first_job` to `current_job` count. A node's imported logs stop counting once it is surveyed.
  std::size_t first_job() const { return first_job_; }
  /// The job that this history has reached. At its end, that is the node's newest job.
  std::size_t current_job() const { return next_job_ - 1; }
  const results::JobRuns& job(std::size_t index) const { return node_.jobs[index]; }
  bool is_at_end() const { return next_job_ == node_.jobs.size(); }

  /// The run that best shows which parts the node has now.
  const results::RunMetrics& hardware() const { return *hardware_; }
  /// What `hardware` was before the current job. It is null in `first_job`.
  const results::RunMetrics* earlier_hardware() const { return earlier_hardware_; }
  /// The most cards that this machine has had.
  std::size_t most_cards() const { return most_cards_; }
  /// Whether the latest job that expected the node got no result from it.
  bool is_silent() const { return is_at_end() && missed_.unix_seconds > time_of(current_job()); }

  const Request& request(MetricId id) const { return requests_[id]; }
  /// Each kind of soak that was asked of the node, with the latest request for it.
  const std::vector<SoakRequest>& soak_requests() const { return soaks_; }

  /// Whether an earlier run's results for this part still describe the present hardware. They do not if the
  /// chassis or one of the part's cards has been replaced. A total also needs the same number of GPUs as now,
  /// and host memory the same number of NUMA nodes.
  bool counts(const results::RunMetrics& run, const Part& part) const;

  /// Whether the jobs of two runs may be in the wrong order. That is so if their ids contradict their start
  /// times, and one of them had too few nodes for a reliable time.
  bool is_order_in_doubt(const results::RunMetrics& earlier, const results::RunMetrics& later) const;
  /// Returns the oldest job that may really have run after `job`, or `job` itself if there is none.
  std::size_t oldest_job_in_doubt(std::size_t job) const { return oldest_in_doubt_[job]; }

  /// Finds the newest job so far that has a result for this part and measurand, and returns the best result
  /// of that job's runs. It ignores results of disturbed GPUs, and of hardware that has been replaced. If
  /// `until` is given, it also ignores the jobs after that run's job.
  Latest latest(const Part& part, const Measurand& measurand,
                const results::RunMetrics* until = nullptr) const;

 private:
  double time_of(std::size_t job) const;
  void note_requests_up_to(std::size_t index);
  void note_requests(const results::RunMetrics& run, std::size_t outdates_jobs_before);
  void note_hardware(const results::JobRuns& job);
  void note_order(std::size_t index);

  const results::ResultSet& fleet_;
  const results::NodeHistory& node_;
  MissedJob missed_;
  bool is_missed_job_noted_ = false;  ///< Whether `requests_` has taken in its tests
  std::size_t first_job_ = 0;
  std::size_t next_job_ = 0;
  const results::RunMetrics* hardware_ = nullptr;
  const results::RunMetrics* earlier_hardware_ = nullptr;
  std::size_t most_cards_ = 0;
  std::array<Request, metric_count> requests_{};
  std::vector<SoakRequest> soaks_;
  std::vector<std::size_t> oldest_in_doubt_;  ///< For each job so far
};

/// Whether the two runs come from different machines. The chassis serials decide. If one is unknown, the
/// machines differ if both runs list cards by UUID and have none in common.
bool are_different_machines(const results::RunMetrics& first, const results::RunMetrics& second);

/// Whether the measurand is a soak, and the run's soak lasted at least 30 s, which is longer than any dip. A
/// low result then needs no confirmation, and the job's worst one counts.
bool outlasts_dips(const results::RunMetrics& run, const Measurand& measurand);

}  // namespace linksurvey::check
