#pragma once

#include <string>
#include <vector>

#include "job_list.hpp"
#include "settings.hpp"

namespace linksurvey::site {

/// The two jobs that carry a submission on after the command has returned. Both run merge.sbatch, and have
/// the folder as their comment. The merge job starts when the survey jobs have ended. The watch job starts at
/// a set time, in case the command is killed or a survey job turns out to be pending for ever.
class MergeJobs {
 public:
  MergeJobs(const Context& context, const Settings& settings, std::filesystem::path folder);

  /// Queues the watch job, before any survey job. It also keeps a place for the merge job under a limit on
  /// the number of queued jobs.
  void start_watch(const std::vector<NodeGroup>& jobs);
  /// Frees the watch job's place. Returns false if there was no such job.
  bool drop_watch();
  /// Cancels the folder's merge and watch jobs that have not started.
  void cancel_pending();

  /// Replaces those by new ones for the survey jobs that are queued now. Returns their ids, or none if Slurm
  /// does not take a merge job, which it then says.
  std::vector<std::string> hand_over(const std::vector<ListedJob>& jobs, bool some_are_new);

  /// The merge job for a dry run.
  BatchJob merge_job_after(const std::vector<NodeGroup>& jobs, const std::vector<std::string>& ids) const;

 private:
  struct Place {
    std::string partitions;
    std::int64_t minutes = 0;
  };

  Place place_for(const std::vector<NodeGroup>& jobs) const;
  std::string try_place(Place& place) const;
  BatchJob batch_job(const Place& place, const std::vector<std::string>& start) const;

  const Context& context_;
  const Settings& settings_;
  std::filesystem::path folder_;
  std::string watch_id_;
};

/// The folder's merge and watch jobs that are pending or running.
std::vector<QueuedJob> live_merge_jobs(const Queue& queue, const std::filesystem::path& folder);

}  // namespace linksurvey::site
