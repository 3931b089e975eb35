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
  const results::RunMetrics* run = nullptr;  ///< Null if it never was
  std::size_t first_job = 0;                 ///< Results from the node's jobs before this one are outdated
};

struct SoakRequest {
  Soak soak;
  Request request;
};

struct Latest {
  const results::RunMetrics* run = nullptr;
  Result result;
};

/// Steps through a node's jobs, oldest first, so that the node can be judged as it was after each of them.
class History {
 public:
  History(const results::ResultSet& fleet, const results::NodeHistory& node, MissedJob missed = {});

  /// Moves on to the next job. Returns false if there is none.
  bool advance();

  /// Jobs from `first_job` to `current_job` count. A node's imported logs stop counting once it is surveyed.
  std::size_t first_job() const { return first_job_; }
  /// The job that this history has reached. At its end, that is the node's newest job.
  std::size_t current_job() const { return next_job_ - 1; }
  const results::JobRuns& job(std::size_t index) const { return node_.jobs[index]; }
  bool is_at_end() const { return next_job_ == node_.jobs.size(); }

  /// The run that best shows which parts the node has now.
  const results::RunMetrics& hardware() const { return *hardware_; }
  /// What `hardware` was before the last job. It is null in the first job.
  const results::RunMetrics* earlier_hardware() const { return earlier_hardware_; }
  /// The most cards that this machine has had.
  std::size_t most_cards() const { return most_cards_; }
  /// Whether the latest job that expected the node got no result from it.
  bool is_silent() const { return is_at_end() && missed_.unix_seconds > time_of(current_job()); }

  const Request& request(MetricId id) const { return requests_[id]; }
  const std::vector<SoakRequest>& soak_requests() const { return soaks_; }

  /// Whether a run's results count for this part. They do not if the chassis or one of the part's cards has
  /// been replaced.
  bool counts(const results::RunMetrics& run, const Part& part) const;

  /// Whether job ids and the node's clock disagree on which of two runs came later.
  bool is_order_in_doubt(const results::RunMetrics& earlier, const results::RunMetrics& later) const;

  /// The best result in the latest job that has one. Results of disturbed GPUs are ignored. If `until` is
  /// given, so are the jobs after that run.
  Latest latest(const Part& part, const Measurand& measurand,
                const results::RunMetrics* until = nullptr) const;

 private:
  double time_of(std::size_t job) const;
  void note_requests(const results::RunMetrics& run, std::size_t first_job);
  void note_hardware(const results::JobRuns& job);

  const results::ResultSet& fleet_;
  const results::NodeHistory& node_;
  MissedJob missed_;
  std::size_t first_job_ = 0;
  std::size_t next_job_ = 0;
  const results::RunMetrics* hardware_ = nullptr;
  const results::RunMetrics* earlier_hardware_ = nullptr;
  std::size_t most_cards_ = 0;
  std::array<Request, metric_count> requests_{};
  std::vector<SoakRequest> soaks_;
};

/// Whether the chassis serials differ. If a serial is unknown, whether the two runs have no card in common.
bool are_different_machines(const results::RunMetrics& first, const results::RunMetrics& second);

/// Whether this is a soak that is longer than any dip. A low result then needs no confirmation, and the job's
/// worst one counts.
bool outlasts_dips(const results::RunMetrics& run, const Measurand& measurand);

}  // namespace linksurvey::check
