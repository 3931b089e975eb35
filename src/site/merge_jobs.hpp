#pragma once

#include <string>
#include <vector>

#include "job_list.hpp"
#include "objection.hpp"
#include "settings.hpp"

namespace linksurvey::site {

/// Queues the two jobs that continue a submission after linksurvey-submit has returned. The merge job starts
/// when the survey jobs have ended. The watch job starts at a fixed time, in case linksurvey-submit is killed
/// or a survey job stays pending for ever. Both run merge.sbatch, and their Slurm comment is the results
/// folder.
class MergeJobs {
 public:
  MergeJobs(const Context& context, const Settings& settings, std::filesystem::path folder);

  /// Queues the watch job. Call this before submitting any survey job: if Slurm limits the number of queued
  /// jobs, the watch job then reserves a place for the merge job.
  void start_watch(const std::vector<NodeGroup>& jobs);
  /// Cancels the watch job to free its place in the queue. Returns false if there was none.
  bool drop_watch();
  /// Cancels the folder's merge and watch jobs that have not started.
  void cancel_pending();

  /// Cancels the pending merge and watch jobs, queues new ones, and returns the ids of the new ones. If Slurm
  /// does not accept a merge job, this tells the user and returns no ids.
  ///
  /// The merge job waits for the survey jobs that are queued now. A watch job is queued only if a survey job
  /// is pending. It starts in 10 minutes if `some_are_new`, which means that survey jobs were just submitted,
  /// and otherwise in an hour.
  std::vector<std::string> hand_over(const std::vector<ListedJob>& jobs, bool some_are_new);

  /// Returns the merge job that a dry run prints. It waits for `ids`, which stand for the survey jobs `jobs`.
  BatchJob merge_job_after(const std::vector<NodeGroup>& jobs, const std::vector<std::string>& ids) const;

 private:
  /// The partitions in which a merge job may run, separated by commas, and its time limit.
  struct Place {
    std::string partitions;
    std::int64_t minutes = 0;
  };

  Place place_for(const std::vector<NodeGroup>& jobs) const;
  Objection submit_trial(const Place& place) const;
  std::string shorten_until_startable(Place& place) const;
  BatchJob batch_job(const Place& place, const std::vector<std::string>& start) const;

  const Context& context_;
  const Settings& settings_;
  std::filesystem::path folder_;
  std::string watch_id_;
};

/// The folder's merge and watch jobs that are pending or running.
std::vector<QueuedJob> live_merge_jobs(const Queue& queue, const std::filesystem::path& folder);

}  // namespace linksurvey::site
