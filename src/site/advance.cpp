#include "advance.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "admission.hpp"
#include "conclusion.hpp"
#include "follow_up.hpp"
#include "linksurvey/site/commands.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/file_lock.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "progress.hpp"

namespace linksurvey::site {
namespace {

/// Returns the status of each node that the folder's surveys name. The folder's own survey and verdict are
/// not changed.
Verdicts judge_jobs(const Context& context, const ResultsFolder& folder,
                    const std::filesystem::path& criteria) {
  const std::vector<std::string> surveys = folder.surveys();
  if (surveys.empty()) return {};
  try {
    return Judgement(surveys, criteria).nodes();
  } catch (const InputError&) {
    // A file is damaged. Merge the folder first, because a merge skips damaged files.
    return judge_folder(context, folder, criteria).nodes();
  }
}

/// Returns the criteria for the final verdict, which for a submission are the folder's own copy. A folder
/// without saved settings was filled by plain sbatch commands, and is judged by LINKSURVEY_CRITERIA.
std::filesystem::path criteria_to_conclude(const Context& context, ResultsFolder& folder) {
  const std::string from_environment = environment("LINKSURVEY_CRITERIA");
  if (!folder.holds_submission()) return from_environment.empty() ? "" : absolute_path(from_environment);
  // A folder of release 1.0.0 has no copy yet, so one is made here.
  return folder.keep_criteria(folder.criteria(context));
}

/// Prints the verdict, and returns the exit status that `check` gives for it.
int print_verdict(const Context& context, const Judgement& judgement) {
  context.print_verdict(judgement.text());
  return judgement.exit_status();
}

/// Writes the folder's verdict on all nodes. It then prints the verdict on `only`, or on all nodes if that
/// is empty, and returns the exit status of what it printed.
int conclude_and_print(const Context& context, ResultsFolder& folder, const std::vector<std::string>& only) {
  const std::filesystem::path criteria = criteria_to_conclude(context, folder);
  const Judgement all = conclude(context, folder, criteria);
  if (only.empty()) return print_verdict(context, all);
  return print_verdict(context, Judgement({folder.survey()}, criteria, only));
}

/// Writes and prints the final verdict, and marks the folder as concluded. Returns the exit status. Call it
/// only when nothing is left to submit.
int finish(const Context& context, ResultsFolder& folder, const std::vector<std::string>& only) {
  const int status = conclude_and_print(context, folder, only);
  folder.mark_concluded();
  return status;
}

ResultsFolder existing_folder(const std::filesystem::path& path) {
  if (!is_directory(path))
    throw InputError(path.string() + " is not a folder: name the folder of a submission");
  return ResultsFolder(path);
}

/// Watches the queue for --wait.
class Waiter {
 public:
  Waiter(const Context& context, ResultsFolder& folder)
      : context_(context), folder_(folder), start_(context.clock.seconds()), last_activity_(start_) {}

  /// Waits until no job is left that would change the folder, and then returns true. Returns false if the
  /// user interrupts.
  bool await_jobs() {
    while (!context_.stop_requested()) {
      const std::optional<Queue> queue = read_queue();
      const State state = queue ? update(*queue) : State::waiting;
      if (state == State::done) return true;
      pause();
    }
    return false;
  }

 private:
  enum class State : std::uint8_t { waiting, done };

  static constexpr double longest_pause_seconds = 15;
  /// If the merge job has not started this long after the survey jobs ended, --wait does its work.
  static constexpr double merge_start_seconds = 60;

  /// Returns nothing if Slurm does not answer. The next poll asks again.
  std::optional<Queue> read_queue() {
    try {
      return context_.slurm.queue();
    } catch (const InputError& error) {
      show(error.what());
      return std::nullopt;
    }
  }

  /// Shows the progress, and submits or replaces jobs if no merge job is going to do that. Returns `done`
  /// when no job is left to wait for.
  State update(const Queue& queue) {
    const std::vector<ListedJob> jobs = folder_.jobs();
    const std::vector<QueuedJob> merge_jobs = live_merge_jobs(queue, folder_.path());
    const auto is_running = [](const QueuedJob& job) { return !job.is_pending(); };
    const bool is_merging = std::ranges::any_of(merge_jobs, is_running);
    const bool is_surveying = !queued_nodes(queue, jobs).empty();
    show(progress_summary(queue, jobs) + (is_merging ? "; merging" : ""));
    explain_pending(context_, queue, jobs, explained_);

    if (is_merging || is_surveying) last_activity_ = context_.clock.seconds();
    if (is_merging) return State::waiting;
    if (folder_.is_concluded()) return State::done;
    if (is_surveying) {
      // Replace any stuck job now, because the merge job would wait for it for ever.
      if (!find_stuck_jobs(context_.slurm, queue, jobs).empty()) advance_here();
      return State::waiting;
    }
    // The survey jobs have ended. If a merge job is pending, give it a minute to start before doing its work.
    // A job that waits for its BeginTime is the watch job, and does not count.
    const bool merge_is_due =
        std::ranges::any_of(merge_jobs, [](const QueuedJob& job) { return job.reason != "BeginTime"; });
    if (merge_is_due && context_.clock.seconds() - last_activity_ < merge_start_seconds)
      return State::waiting;
    const bool has_jobs_left = advance_here();
    return has_jobs_left ? State::waiting : State::done;
  }

  /// Does the merge job's work of submitting jobs in this process. Returns whether any job is left to wait
  /// for.
  bool advance_here() {
    const FileLock lock(folder_.lock_file());
    if (folder_.is_concluded()) return false;
    return advance(context_, folder_);
  }

  /// Prints the line, unless it is the same as the last one.
  void show(const std::string& line) {
    if (line != shown_) context_.say(line);
    shown_ = line;
  }

  /// Sleeps for one second at first, and one second longer for each half minute that has passed, up to 15 s.
  /// A stop request ends the sleep.
  void pause() {
    const double seconds = std::min(longest_pause_seconds, 1 + (context_.clock.seconds() - start_) / 30);
    const double end = context_.clock.seconds() + seconds;
    while (context_.clock.seconds() < end && !context_.stop_requested()) context_.clock.sleep(0.1);
  }

  const Context& context_;
  ResultsFolder& folder_;
  double start_;
  double last_activity_;  ///< When a queued survey job or a running merge job was last seen
  std::string shown_;
  std::set<std::string> explained_;
};

}  // namespace

Options resumed_options(const Context& context, const Options& saved) {
  Options options = site_options(context);
  options.override_with(saved);
  for (const auto& [name, value] : environment_options().variables) {
    const bool saved_value_wins = has_option(name) && saved.variables.contains(name);
    if (!saved_value_wins) options.variables[name] = value;
  }
  return options;
}

void forget_ended_reservation(const Context& context, const Cluster& cluster, Options& options) {
  const std::string names = options["SBATCH_RESERVATION"];
  if (names.empty()) return;
  for (const std::string& name : split(names, ",")) {
    const auto found = std::ranges::find(cluster.reservations, name, &Reservation::name);
    if (found != cluster.reservations.end() && found->end > context.clock.time_of_day()) return;
  }
  context.say(fmt::format("the reservation {} is over, so the jobs run without it", names));
  options.variables.erase("SBATCH_RESERVATION");
}

Planner make_planner(const Context& context, Cluster cluster, const Settings& settings,
                     const ResultsFolder& folder, const std::vector<NodeGroup>& groups) {
  const Timing timing = plan_timing(context, settings, most_gpus(cluster, settings, groups));
  return {.cluster = std::move(cluster),
          .settings = settings,
          .timing = timing,
          .folder = folder.path(),
          .judges_with_earlier_jobs = folder.was_submitted_again(),
          .now = context.clock.time_of_day()};
}

bool advance(const Context& context, ResultsFolder& folder) {
  const Queue queue = context.slurm.queue();
  const std::vector<ListedJob> jobs = folder.jobs();
  Cluster cluster = context.slurm.cluster();
  Options options = resumed_options(context, folder.latest_options());
  options.variables["LINKSURVEY_CRITERIA"] = folder.criteria(context);

  // Nodes are judged against all their peers, so none is submitted again until every job has ended.
  const bool all_ended = queued_nodes(queue, jobs).empty();
  std::vector<NodeGroup> groups;
  if (all_ended && !jobs.empty())
    groups = follow_up(cluster, queue, jobs, judge_jobs(context, folder, options["LINKSURVEY_CRITERIA"]));

  // Jobs that have not ended count as work, because `Admission` may have to replace them.
  const bool has_work = !all_ended || !groups.empty();
  if (has_work) forget_ended_reservation(context, cluster, options);
  const Settings settings = checked_settings(options);
  MergeJobs merge_jobs(context, settings, folder.path());
  if (has_work) {
    // The planner gets all nodes of the folder, because a stuck job on any of them may be planned again.
    std::vector<NodeGroup> all_groups;
    std::ranges::transform(jobs, std::back_inserter(all_groups), &ListedJob::group);
    Admission admission(context, make_planner(context, std::move(cluster), settings, folder, all_groups),
                        folder, merge_jobs);
    admission.run(groups);
    // `all_ended` is from before the admission. Jobs that have ended since then still need a merge job,
    // because their results have not been judged.
    const bool has_new_jobs = admission.accepted() > 0;
    if (!all_ended || has_new_jobs || !admission.deferred().empty()) {
      merge_jobs.hand_over(admission.jobs(), has_new_jobs);
      return true;
    }
  }
  // No job is left to wait for, so no merge or watch job is needed.
  merge_jobs.cancel_pending();
  return false;
}

int wait_for_verdict(const Context& context, ResultsFolder& folder, const std::vector<std::string>& only) {
  const bool was_concluded_at_start = folder.is_concluded();
  if (!was_concluded_at_start) {
    const bool jobs_have_ended = Waiter(context, folder).await_jobs();
    if (!jobs_have_ended) {
      context.say("the jobs keep running; to wait for them again, run linksurvey-submit --wait -o " +
                  shell_word(folder.path().string()));
      return exit_interrupted;
    }
  }
  const FileLock lock(folder.lock_file());
  // If the merge job concluded the folder during the wait, its survey is up to date.
  const bool was_just_concluded = !was_concluded_at_start && folder.is_concluded();
  // A folder that was concluded before this call is merged again, because runs may have been added by hand.
  // If that folder is read-only, its existing survey is judged instead.
  const bool is_read_only = access(folder.path().c_str(), W_OK) != 0;
  const bool uses_existing_survey = was_just_concluded || (was_concluded_at_start && is_read_only);
  if (!uses_existing_survey) return finish(context, folder, only);
  return print_verdict(context, Judgement({folder.survey()}, folder.criteria(context), only));
}

int follow_up_folder(const Context& context, const std::filesystem::path& path) {
  ResultsFolder folder = existing_folder(path);
  const FileLock lock(folder.lock_file());
  // A folder that was filled by plain sbatch commands has no list of jobs, so it is only merged and judged.
  if (!folder.holds_submission()) return conclude_and_print(context, folder, /*only=*/{});
  if (folder.is_concluded()) return 0;
  try {
    const bool has_jobs_left = advance(context, folder);
    if (!has_jobs_left) return finish(context, folder, /*only=*/{});
    // Only a pending job counts, because this process is itself a running merge job.
    const auto is_pending = [](const QueuedJob& job) { return job.is_pending(); };
    const bool has_later_merge_job =
        std::ranges::any_of(live_merge_jobs(context.slurm.queue(), folder.path()), is_pending);
    if (has_later_merge_job) return 0;
  } catch (const InputError& error) {
    context.say(error.what());
  }
  // No later merge job is queued, or an error occurred, so write a verdict on the results so far.
  return conclude_and_print(context, folder, /*only=*/{});
}

int merge_by_hand(const Context& context, const std::filesystem::path& path, const std::string& nodes) {
  ResultsFolder folder = existing_folder(path);
  if (folder.holds_submission() && !environment("LINKSURVEY_CRITERIA").empty())
    context.say(
        "LINKSURVEY_CRITERIA is not used, because this folder is judged by the criteria that it was "
        "submitted with");
  const std::vector<std::string> only =
      nodes.empty() ? std::vector<std::string>() : read_hostlist_argument(nodes, context.say);
  const FileLock lock(folder.lock_file());
  return conclude_and_print(context, folder, only);
}

}  // namespace linksurvey::site
