#include "merge_jobs.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "linksurvey/support/text.hpp"
#include "objection.hpp"
#include "progress.hpp"

namespace linksurvey::site {
namespace {

constexpr std::int64_t merge_minutes = 30;
constexpr int first_watch_minutes = 10;
/// Used once the survey jobs have been pending for a whole watch period. They may stay pending for days.
constexpr int later_watch_minutes = 60;
/// The merge job is an array of three tasks, because Slurm holds a task if its node's Prolog fails. The first
/// task that does start cancels the others.
constexpr const char* merge_array = "--array=1-3%1";
/// More job ids would make --dependency longer than Linux allows for one argument. The merge job may then
/// start too early, in which case it queues another.
constexpr std::size_t most_dependencies = 1000;

std::string begin_after(int minutes) { return fmt::format("--begin=now+{}minutes", minutes); }

/// Returns the sbatch options that make a job wait for these jobs, or for the last 1000 if there are more.
/// With no ids it returns none, so the job may start at once.
std::vector<std::string> start_after(std::vector<std::string> ids) {
  if (ids.size() > most_dependencies) ids.erase(ids.begin(), ids.end() - most_dependencies);
  if (ids.empty()) return {};
  return {fmt::format("--dependency=afterany:{}", fmt::join(ids, ":"))};
}

}  // namespace

MergeJobs::MergeJobs(const Context& context, const Settings& settings, std::filesystem::path folder)
    : context_(context), settings_(settings), folder_(std::move(folder)) {}

void MergeJobs::start_watch(const std::vector<NodeGroup>& jobs) {
  watch_id_ = context_.slurm.submit(batch_job(place_for(jobs), {begin_after(first_watch_minutes)})).id;
}

bool MergeJobs::drop_watch() {
  if (watch_id_.empty()) return false;
  const std::string id = std::exchange(watch_id_, "");
  context_.slurm.cancel_pending({id});
  return true;
}

void MergeJobs::cancel_pending() {
  std::vector<std::string> ids;
  for (const QueuedJob& job : live_merge_jobs(context_.slurm.queue(), folder_)) {
    if (job.is_pending()) ids.push_back(job.id);
  }
  context_.slurm.cancel_pending(ids);
  watch_id_.clear();
}

std::vector<std::string> MergeJobs::hand_over(const std::vector<ListedJob>& jobs, bool some_are_new) {
  const Queue queue = context_.slurm.queue();
  std::vector<NodeGroup> submitted;
  std::vector<std::string> live;  // The ids of the survey jobs that are pending or running
  std::int64_t minutes = merge_minutes;
  bool any_pending = false;
  for (const ListedJob& job : jobs) {
    if (job.id.empty()) continue;
    submitted.push_back(job.group);
    const QueuedJob* queued = find_job(queue, job.id);
    if (queued == nullptr) continue;
    // Slurm has accepted this time limit for a survey job, so the merge job asks for no more.
    if (queued->minutes > 0) minutes = std::min(minutes, queued->minutes);
    if (!queued->has_ended()) live.push_back(job.id);
    any_pending = any_pending || queued->is_pending();
  }
  Place place{.partitions = place_for(submitted).partitions, .minutes = minutes};
  std::string obstacle = shorten_until_startable(place);
  cancel_pending();

  Submitted merge;
  if (obstacle.empty()) {
    std::vector<std::string> as_array = start_after(live);
    as_array.emplace_back(merge_array);
    merge = context_.slurm.submit(batch_job(place, as_array));
    // Some sites do not allow job arrays, so try again with a plain job.
    if (merge.id.empty()) merge = context_.slurm.submit(batch_job(place, start_after(live)));
    obstacle = merge.refusal;
  }
  if (merge.id.empty()) {
    context_.say(fmt::format("the merge job was refused, or could never start: {}", obstacle));
    context_.say("if its partition is the cause, choose another with --merge-partition");
    context_.say(
        fmt::format("no job will merge the results: to merge them, run linksurvey-submit --wait -o {}",
                    shell_word(folder_.string())));
    return {};
  }
  context_.print(fmt::format("job {} then merges and compares them, into {}\n", merge.id, folder_.string()));
  const int watch_minutes = some_are_new ? first_watch_minutes : later_watch_minutes;
  if (any_pending) watch_id_ = context_.slurm.submit(batch_job(place, {begin_after(watch_minutes)})).id;
  if (watch_id_.empty()) return {merge.id};
  return {merge.id, watch_id_};
}

BatchJob MergeJobs::merge_job_after(const std::vector<NodeGroup>& jobs,
                                    const std::vector<std::string>& ids) const {
  return batch_job(place_for(jobs), start_after(ids));
}

/// Returns where a merge job runs: in --merge-partition if that is set, and otherwise in any partition of
/// these survey jobs.
MergeJobs::Place MergeJobs::place_for(const std::vector<NodeGroup>& jobs) const {
  const std::string named = settings_.options["LINKSURVEY_MERGE_PARTITION"];
  if (!named.empty()) return {named, merge_minutes};
  std::set<std::string> partitions;
  for (const NodeGroup& job : jobs) {
    if (job.purpose != Purpose::untested) partitions.insert(job.partition);
  }
  return {fmt::format("{}", fmt::join(partitions, ",")), merge_minutes};
}

/// Submits a job that does nothing, waits for the scheduler to look at it, and cancels it. Returns what Slurm
/// has against that job, which is `Problem::none` if it started or only has to wait its turn.
Objection MergeJobs::submit_trial(const Place& place) const {
  BatchJob trial = settings_.new_job(folder_);
  trial.arguments.insert(trial.arguments.end(),
                         {"--job-name=linksurvey-trial", "--partition=" + place.partitions,
                          fmt::format("--time={}", place.minutes), "--nodes=1", "--ntasks=1", "--no-requeue",
                          "--output=/dev/null", "--wrap=true"});
  const Submitted submitted = context_.slurm.submit(trial);
  if (submitted.id.empty()) return objection_of_refusal(submitted.refusal);

  const Queue queue = await_scheduler(context_, {submitted.id});
  context_.slurm.cancel_pending({submitted.id});
  const QueuedJob* queued = find_job(queue, submitted.id);
  if (queued == nullptr || !queued->is_pending()) return {.problem = Problem::none};
  return objection_of_pending(queued->reason);
}

/// Halves `place.minutes` until Slurm would start a merge job with that time limit. Returns empty text once
/// it would, or if the user interrupts. Otherwise it returns why the merge job could never start.
///
/// Slurm does not check limits for a job that waits for other jobs, so each limit is tested with a trial job.
std::string MergeJobs::shorten_until_startable(Place& place) const {
  while (!context_.stop_requested()) {
    const Objection objection = submit_trial(place);
    switch (objection.problem) {
      // In these cases the job only has to wait.
      case Problem::none:
      case Problem::node:
      case Problem::shared_limit:
      case Problem::queue_full:
        return "";
      case Problem::time:
      case Problem::partition_limit:
        if (place.minutes == 1) return objection.text;
        place.minutes /= 2;
        break;
      default:  // A shorter time limit would not help
        return objection.text;
    }
  }
  return "";
}

/// Returns a job that runs merge.sbatch. `start` holds the sbatch options that say when it starts.
BatchJob MergeJobs::batch_job(const Place& place, const std::vector<std::string>& start) const {
  const std::vector<std::string> options{"--partition=" + place.partitions,
                                         fmt::format("--time={}", place.minutes)};
  BatchJob job = settings_.new_job(folder_);
  // Pass the partition and the time limit to merge.sbatch too. It needs them to submit itself again if its
  // node cannot write to the folder.
  job.variables["LINKSURVEY_MERGE_OPTIONS"] = fmt::format("{}", fmt::join(options, " "));
  job.arguments.insert(job.arguments.end(), options.begin(), options.end());
  job.arguments.insert(job.arguments.end(), start.begin(), start.end());
  // merge.sbatch lists in this variable the nodes on which it could not do its work.
  if (const std::string unfit = environment("LINKSURVEY_MERGE_EXCLUDE"); !unfit.empty())
    job.arguments.push_back("--exclude=" + unfit);
  job.arguments.insert(job.arguments.end(), {"--output=/dev/null", "--comment=" + folder_.string(),
                                             jobscripts_path() / "merge.sbatch", folder_});
  return job;
}

std::vector<QueuedJob> live_merge_jobs(const Queue& queue, const std::filesystem::path& folder) {
  std::vector<QueuedJob> jobs;
  for (const QueuedJob& job : queue) {
    // The comment of a merge or watch job is the absolute path of its results folder.
    if (job.has_ended() || !job.comment.starts_with('/')) continue;
    // Compare the folders and not their names, because one name may be a symbolic link.
    std::error_code absent;
    if (std::filesystem::equivalent(job.comment, folder, absent)) jobs.push_back(job);
  }
  return jobs;
}

}  // namespace linksurvey::site
