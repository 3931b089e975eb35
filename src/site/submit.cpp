// The work of linksurvey-submit.

#include <fmt/ranges.h>

#include <algorithm>

#include "admission.hpp"
#include "advance.hpp"
#include "conclusion.hpp"
#include "launch.hpp"
#include "linksurvey/runner/process.hpp"
#include "linksurvey/site/commands.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/file_lock.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/text.hpp"
#include "selection.hpp"

namespace linksurvey::site {
namespace {

/// A node that was just resumed shows as not responding until it has answered Slurm. --again waits this long
/// for that.
constexpr double resuming_seconds = 30;

/// Returns the nodes of a -w or -x argument, which is a host list or @FILE. An empty argument has none.
std::vector<std::string> hosts_in(const Context& context, const std::string& argument) {
  return argument.empty() ? std::vector<std::string>() : read_hostlist_argument(argument, context.say);
}

/// Returns a shell command that submits the job, for a dry run. The job's --dependency may name earlier jobs
/// by shell variables, such as $job1.
std::string shell_command(const BatchJob& job) {
  std::string unset;
  std::string set;
  for (const auto& [name, value] : job.variables) {
    if (value) {
      set += " " + shell_word(name + "=" + *value);
    } else {
      unset += " -u " + shell_word(name);
    }
  }
  std::string command = "env" + unset + set + " sbatch --parsable";
  for (const std::string& argument : job.arguments) {
    // Quotes would keep the shell from expanding $job1.
    const bool has_job_variables = argument.starts_with("--dependency=afterany:$job");
    command += " " + (has_job_variables ? argument : shell_word(argument));
  }
  return command;
}

/// One call of linksurvey-submit that submits jobs: either the first for a folder, or one with --again.
class Submission {
 public:
  Submission(const Context& context, const SubmitRequest& request, ResultsFolder& folder, Options site)
      : context_(context), request_(request), folder_(folder), site_(std::move(site)) {}

  /// Checks the settings, chooses the nodes and submits their jobs, or only prints the commands in a dry run.
  /// Returns the exit status.
  int run() {
    check_folder_is_free();
    Cluster cluster = read_cluster();
    settings_ = checked_settings(choose_options(cluster));
    check_partitions_and_reservation(cluster);
    // Each job chooses its own launcher when it starts. This call only reports a wrong launcher or plugin
    // early.
    choose_launch(context_, settings_);

    const std::vector<NodeGroup> groups = choose_nodes(cluster);
    Planner planner = make_planner(context_, std::move(cluster), settings_, folder_, groups);
    // `make_planner` took this from the folder, which does not record the present --again yet.
    planner.judges_with_earlier_jobs = request_.again;
    if (groups.empty() && request_.again) return finish_without_jobs();
    if (request_.dry_run) return print_commands(planner, groups);

    folder_.create();
    warn_of_local_folder();
    const FileLock lock(folder_.lock_file());
    check_folder_is_free();  // Another submission may have taken the lock first.
    return submit_jobs(std::move(planner), groups);
  }

 private:
  /// Throws InputError if the folder already holds a submission, unless this is --again.
  void check_folder_is_free() const {
    if (!request_.again && folder_.holds_submission())
      throw InputError(folder_.path().string() +
                       " already holds a submission: name another folder, or use --again");
  }

  /// Asks Slurm for the state of the cluster. Under --again -w, it first waits up to 30 s for the named nodes
  /// to respond, because they may just have been resumed.
  Cluster read_cluster() const {
    const std::vector<std::string> named =
        request_.again ? hosts_in(context_, request_.nodes) : std::vector<std::string>();
    const double deadline = context_.clock.seconds() + resuming_seconds;
    while (true) {
      Cluster cluster = context_.slurm.cluster();
      const bool any_not_responding = std::ranges::any_of(named, [&](const std::string& name) {
        return cluster.nodes.contains(name) && cluster.nodes.at(name).is_only_not_responding();
      });
      if (!any_not_responding || context_.clock.seconds() >= deadline || context_.stop_requested())
        return cluster;
      context_.clock.sleep(1);
    }
  }

  /// Combines the settings. The command line overrides the environment, which overrides survey.sbatch. Under
  /// --again, the command line overrides the settings of the folder's first submission.
  Options choose_options(const Cluster& cluster) const {
    Options options;
    if (request_.again) {
      options = resumed_options(context_, folder_.first_options());
      if (!is_on_command_line("LINKSURVEY_CRITERIA"))
        options.variables["LINKSURVEY_CRITERIA"] = folder_.criteria(context_);
      if (!is_on_command_line("SBATCH_RESERVATION")) forget_ended_reservation(context_, cluster, options);
    } else {
      options = site_;
      options.override_with(environment_options());
    }
    options.override_with(request_.given);
    return options;
  }

  bool is_on_command_line(const std::string& variable) const {
    return request_.given.variables.contains(variable);
  }

  /// Throws InputError if Slurm lacks a reservation of --reservation or a partition of --merge-partition, or
  /// if none of the partitions of --merge-partition is up.
  void check_partitions_and_reservation(const Cluster& cluster) const {
    for (const std::string& name : split(settings_.reservation, ",")) {
      if (std::ranges::find(cluster.reservations, name, &Reservation::name) == cluster.reservations.end())
        throw InputError("Slurm has no reservation named " + name);
    }
    const std::string names = settings_.options["LINKSURVEY_MERGE_PARTITION"];
    bool is_any_up = false;
    for (const std::string& name : split(names, ",")) {
      const Partition* partition = cluster.find_partition(name);
      if (partition == nullptr) throw InputError("Slurm has no partition named " + name);
      if (partition->state == "UP") is_any_up = true;
    }
    if (!names.empty() && !is_any_up)
      throw InputError(fmt::format("the merge job could not start: {} is not up", names));
  }

  /// Returns the nodes to survey. Under --again they are by default those that have failed or are
  /// incomplete, and a node that is still in a queued job is left out.
  std::vector<NodeGroup> choose_nodes(const Cluster& cluster) const {
    Selection selection{.nodes = hosts_in(context_, request_.nodes),
                        .excluded = hosts_in(context_, request_.exclude)};
    if (!request_.again) return select_nodes(cluster, settings_, selection);

    if (selection.nodes.empty()) {
      const Judgement so_far = judge_folder(context_, folder_, settings_.options["LINKSURVEY_CRITERIA"]);
      for (const auto& [name, status] : so_far.nodes()) {
        if (!status.is_accepted()) selection.nodes.push_back(name);
      }
      // Every node has passed. `select_nodes` would take an empty list to mean all nodes.
      if (selection.nodes.empty()) return {};
    }
    // A concluded folder has no queued jobs, and Slurm may have given their ids to other jobs.
    if (!folder_.is_concluded())
      std::ranges::copy(queued_nodes(context_.slurm.queue(), folder_.jobs()),
                        std::back_inserter(selection.excluded));
    return select_nodes(cluster, settings_, selection);
  }

  /// Ends an --again that has no node to survey. If it gave new criteria, the folder is judged again by
  /// those.
  int finish_without_jobs() const {
    context_.say(fmt::format(
        "nothing to submit: no node of {} has failed or is incomplete, except for excluded and queued nodes",
        folder_.path().string()));
    if (is_on_command_line("LINKSURVEY_CRITERIA") && !request_.dry_run) {
      const FileLock lock(folder_.lock_file());
      conclude(context_, folder_, folder_.keep_criteria(settings_.options["LINKSURVEY_CRITERIA"]));
    }
    return 0;
  }

  /// For --dry-run, prints a shell script that would submit the survey jobs and the merge job. Returns the
  /// exit status.
  int print_commands(const Planner& planner, const std::vector<NodeGroup>& groups) const {
    std::string commands = fmt::format("mkdir -p {}\n", shell_word(folder_.expected().string()));
    std::vector<NodeGroup> jobs;
    std::vector<std::string> ids;
    for (const NodeGroup& group : planner.plan(groups)) {
      if (group.purpose == Purpose::untested) {
        context_.say(fmt::format("{} will not be tested: {}", fold_hostlist(group.nodes), group.reason));
        continue;
      }
      jobs.push_back(group);
      ids.push_back(fmt::format("$job{}", jobs.size()));
      commands += fmt::format("job{}=$({})\n", jobs.size(),
                              shell_command(planner.batch_job(group, planner.wanted(group))));
    }
    if (jobs.empty()) refuse_empty_submission();
    const BatchJob merge = MergeJobs(context_, settings_, folder_.path()).merge_job_after(jobs, ids);
    context_.print(fmt::format("{}merge=$({})\n", commands, shell_command(merge)));
    return 0;
  }

  /// Warns if the results folder is in a place such as /tmp, which the other nodes usually cannot see.
  void warn_of_local_folder() const {
    for (const std::string_view local : {"/tmp/", "/var/tmp/", "/dev/shm/"}) {
      if (folder_.path().string().starts_with(local))
        context_.say(
            fmt::format("warning: every node must be able to write to {}, but {} is usually not shared",
                        folder_.path().string(), local));
    }
  }

  /// Writes the files that the survey and merge jobs will read. From here on, the settings name the folder's
  /// copy of the criteria.
  void prepare_folder(Planner& planner, const std::vector<NodeGroup>& groups) {
    // A setting is not saved if it has no command-line option and still has its value from survey.sbatch. The
    // site can then change it later, for example to load the modules of a new release.
    Options to_save = settings_.options;
    std::erase_if(to_save.variables, [&](const auto& setting) {
      return !has_option(setting.first) && setting.second == site_[setting.first];
    });
    // A run counts only if it started after its node was recorded as expected, so this must come before any
    // job.
    folder_.record_expected(groups, context_.clock.time_of_day());
    settings_.options.variables["LINKSURVEY_CRITERIA"] =
        folder_.keep_criteria(to_save["LINKSURVEY_CRITERIA"]);
    folder_.begin_submission(to_save);
    planner.settings = settings_;
  }

  /// Submits the survey jobs and the merge job, and returns the exit status. If no job could be submitted,
  /// the changes to the folder are undone.
  int submit_jobs(Planner planner, const std::vector<NodeGroup>& groups) {
    try {
      prepare_folder(planner, groups);
    } catch (const InputError&) {
      folder_.undo();
      throw;
    }

    MergeJobs merge_jobs(context_, settings_, folder_.path());
    Admission admission(context_, std::move(planner), folder_, merge_jobs);
    try {
      admission.run(groups);
    } catch (const InputError&) {
      // Jobs that are already queued need the folder and the watch job, so nothing is undone then.
      if (admission.has_submitted()) throw;
      merge_jobs.drop_watch();
      folder_.undo();
      throw;
    }
    // Even if no job was accepted, the submission goes on if it has nodes that wait for room in the queue.
    // Nodes that were left over by Ctrl-C do not count.
    const bool nodes_wait_for_room = !admission.deferred().empty() && !context_.stop_requested();
    if (admission.accepted() == 0 && !nodes_wait_for_room) {
      // The folder is left as it was, so that the same command can be given again.
      merge_jobs.drop_watch();
      folder_.undo();
      if (!context_.stop_requested()) refuse_empty_submission();
      context_.say("interrupted: nothing was submitted");
      return exit_interrupted;
    }

    const std::vector<std::string> merge_ids = merge_jobs.hand_over(admission.jobs(), /*some_are_new=*/true);
    const bool lacks_a_job = admission.was_refused() || merge_ids.empty();
    if (!context_.stop_requested()) return lacks_a_job ? runner::exit_unusable : 0;
    context_.say("interrupted: the jobs that were already submitted keep running");
    if (!admission.deferred().empty() && !merge_ids.empty()) {
      context_.say(
          fmt::format("{} will be submitted when those jobs have ended; to prevent that, run scancel {}",
                      fold_hostlist(admission.deferred()), fmt::join(merge_ids, " ")));
    }
    return exit_interrupted;
  }

  [[noreturn]] void refuse_empty_submission() const {
    if (request_.again)
      context_.say("to test a drained node, resume it inside a reservation: see docs/slurm.md");
    throw InputError("nothing was submitted: none of those nodes can be surveyed now");
  }

  const Context& context_;
  const SubmitRequest& request_;
  ResultsFolder& folder_;
  Options site_;  ///< The settings at the top of survey.sbatch
  Settings settings_;
};

/// Returns the options on the command line that only have an effect when jobs are submitted.
std::vector<std::string> options_for_new_jobs(const SubmitRequest& request) {
  std::vector<std::string> names;
  if (request.dry_run) names.emplace_back("--dry-run");
  if (!request.exclude.empty()) names.emplace_back("--exclude");
  for (const NamedSetting& setting : named_settings) {
    const bool is_for_verdict = std::string_view(setting.variable) == "LINKSURVEY_CRITERIA";
    if (!is_for_verdict && request.given.variables.contains(setting.variable))
      names.emplace_back(setting.option);
  }
  std::ranges::copy(request.given.sbatch, std::back_inserter(names));
  if (!request.given.run.empty()) names.emplace_back("the options after --");
  return names;
}

/// Waits for the jobs of an earlier submission and prints its verdict, for `--wait -o FOLDER`. With
/// --criteria, the folder's copy of the criteria is replaced first. Returns the exit status.
int wait_only(const Context& context, const SubmitRequest& request) {
  if (const std::vector<std::string> unusable = options_for_new_jobs(request); !unusable.empty()) {
    throw InputError(
        fmt::format("cannot use {}: without -p, -w or --again, --wait only waits for earlier jobs",
                    fmt::join(unusable, ", ")));
  }
  ResultsFolder folder(request.folder);
  folder.first_options();  // Throws unless this is the folder of a submission
  if (const std::string criteria = request.given["LINKSURVEY_CRITERIA"]; !criteria.empty()) {
    check_criteria(criteria);
    const FileLock lock(folder.lock_file());
    folder.keep_criteria(absolute_path(criteria));
  }
  return wait_for_verdict(context, folder, /*only=*/{});
}

}  // namespace

int submit(const Context& context, const SubmitRequest& request) {
  const bool chooses_nodes =
      request.again || !request.nodes.empty() || !request.given[partitions_key].empty();
  if (!chooses_nodes && request.wait && !request.folder.empty()) return wait_only(context, request);
  if (!chooses_nodes) throw InputError("name partitions with -p, or nodes with -w (see --help)");

  const Options site = site_options(context);
  std::filesystem::path path = request.folder;
  if (path.empty()) {
    const std::string parent = environment("LINKSURVEY_RESULTS");
    path = std::filesystem::path(parent.empty() ? site["LINKSURVEY_RESULTS"] : parent) /
           ("linksurvey-" + time_stamp(context.clock.time_of_day()));
  }
  ResultsFolder folder(path);
  const int status = Submission(context, request, folder, site).run();
  if (!request.wait || request.dry_run || status == exit_interrupted) return status;
  // Under --again -w, the verdict is on the named nodes only. An empty list stands for all nodes.
  const std::vector<std::string> only =
      request.again ? hosts_in(context, request.nodes) : std::vector<std::string>();
  return wait_for_verdict(context, folder, only);
}

}  // namespace linksurvey::site
