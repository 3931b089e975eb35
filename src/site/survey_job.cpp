// The work of survey.sbatch.

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>

#include "conclusion.hpp"
#include "launch.hpp"
#include "linksurvey/site/commands.hpp"
#include "linksurvey/store/merge.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/hostlist.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "linksurvey/support/text.hpp"
#include "steps.hpp"
#include "timing.hpp"

namespace linksurvey::site {
namespace {

/// Returns the nodes of the job that have GPUs. Throws InputError if none has, or if Slurm has already ended
/// the job.
std::vector<AllocatedNode> nodes_to_survey(const Allocation& allocation, const Settings& settings) {
  if (allocation.state != "RUNNING" && allocation.state != "CONFIGURING") {
    throw InputError(fmt::format(
        "Slurm has already ended the job ({}): check whether the Prolog failed on one of its nodes",
        allocation.state));
  }
  std::vector<AllocatedNode> nodes;
  for (const AllocatedNode& node : allocation.nodes) {
    const int gpus = settings.unmanaged_gpus > 0 ? settings.unmanaged_gpus : node.gpus;
    if (gpus > 0) nodes.push_back({node.name, gpus});
  }
  if (nodes.empty()) {
    throw InputError(
        "the job has no GPUs: ask for --gpus-per-node, or set LINKSURVEY_GPUS where Slurm does not manage "
        "them");
  }
  return nodes;
}

/// Returns the first message of linksurvey in a step's log, or else the first error of srun, or else empty
/// text. The order of the two in the log is random, and linksurvey's is the more useful.
std::string first_complaint(const std::filesystem::path& log) {
  std::string of_srun;
  std::ifstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("linksurvey: ")) return line;
    if (of_srun.empty() && line.find("error: ") != std::string::npos) of_srun = line;
  }
  return of_srun;
}

/// One Slurm job that surveys its nodes. It runs on the job's first node, and starts the job steps from
/// there.
class SurveyJob {
 public:
  /// Asks Slurm for the job's nodes, chooses the launcher, and works out the time limit of a job step.
  SurveyJob(const Context& context, Settings settings, const std::string& id)
      : context_(context),
        settings_(std::move(settings)),
        results_(settings_.options["LINKSURVEY_RESULTS"]),
        folder_(results_.path(), id),
        all_nodes_(expand_hostlist(environment("SLURM_JOB_NODELIST"))),
        partition_(environment("SLURM_JOB_PARTITION")),
        nodes_(nodes_to_survey(context.slurm.allocation(id), settings_)),
        launch_(choose_launch(context, settings_)) {
    const int most_gpus = std::ranges::max(nodes_, {}, &AllocatedNode::gpus).gpus;
    step_seconds_ = plan_timing(context, settings_, most_gpus).step_seconds(most_gpus);
    // Wrap the stop request, so that the marker file is written no matter which code sees the signal first.
    context_.stop_requested = [this, signalled = context.stop_requested] {
      if (!is_stopped_ && signalled()) note_stop();
      return is_stopped_;
    };
  }

  /// Surveys all nodes, repeats those that have not passed, and writes the job's verdict. Returns the exit
  /// status of `check`.
  int run() {
    folder_.create();
    // Record the nodes first, so that all of them appear in the verdict even if this node dies.
    write_expected(folder_.steps / "expected.h5", {{.partition = partition_, .nodes = all_nodes_}},
                   context_.clock.time_of_day());
    context_.say(fmt::format("surveying {}, into {}", fold_hostlist(all_nodes_), folder_.path.string()));
    const bool repeats_earlier_job = judges_with_other_jobs_ && !first_job_.empty();
    if (repeats_earlier_job) pause_before_repeat();

    if (launch_.launcher != Launch::Launcher::none && every_node_is_ready()) {
      survey_in_one_step();
    } else {
      survey_in_separate_steps(nodes_);
    }
    Judgement judgement = merge_and_judge();
    repeat(judgement, [](const NodeStatus& node) { return !node.is_accepted(); });
    // Repeat once more the nodes that still have an unconfirmed rate. Some low rates need a third
    // measurement. Also, if the first step was killed, the repeat above was only the first complete run of
    // its nodes.
    repeat(judgement,
           [](const NodeStatus& node) { return !node.is_accepted() && node.has_unconfirmed_rate; });

    // A bad verdict may be due to a preemption that this process has not seen, because during the grace time
    // Slurm signals only the steps.
    if (judgement.exit_status() != 0) note_preemption();
    write_verdict(judgement);
    return judgement.exit_status();
  }

 private:
  /// Records that the job was told to stop, and leaves marker files that tell the merge job so.
  void note_stop() {
    is_stopped_ = true;
    write_mark(folder_.stop_mark);
    note_preemption();
  }

  /// Asks Slurm whether this job is being preempted. If so, it leaves a marker file, so that the merge job
  /// submits the nodes again.
  void note_preemption() {
    try {
      if (context_.slurm.allocation(folder_.id).preempted) write_mark(folder_.preemption_mark);
    } catch (const InputError& error) {
      context_.say(error.what());
    }
  }

  /// Creates an empty marker file. Errors are ignored, so that the steps still get to save their results.
  static void write_mark(const std::filesystem::path& mark) {
    const Descriptor empty(mark, O_WRONLY | O_CREAT);
  }

  /// Waits for LINKSURVEY_REPEAT_PAUSE, or until a stop request. Other work can slow a healthy host for up to
  /// 10 s, and the pause keeps one such dip from slowing two runs.
  void pause_before_repeat() {
    const double end = context_.clock.seconds() + settings_.repeat_pause_seconds;
    while (context_.clock.seconds() < end && !context_.stop_requested()) context_.clock.sleep(0.1);
  }

  /// Whether every node has the program and can write to the results folder. If not, the user is told. The
  /// test runs in a job step. It is needed before a step on all nodes, because one node without the program
  /// would end that step, and one that cannot write would save no part file.
  bool every_node_is_ready() {
    Command command = srun_command();
    command.words.insert(
        command.words.end(),
        {"--mpi=none", "--gres=none", fmt::format("--nodes={}", all_nodes_.size()), "--ntasks-per-node=1",
         "/bin/sh", "-c", R"(test -w "$1" && test -x "$2" && echo ready)", "-", folder_.steps,
         program_path()});
    command.shows_errors = true;
    const std::vector<std::string> lines =
        split(run_steps(context_, {Step{command}}, /*parallel=*/1, step_seconds_).front().output, "\n");
    const auto says_ready = [](const std::string& line) { return line.ends_with("ready"); };
    if (std::ranges::count_if(lines, says_ready) == std::ssize(all_nodes_)) return true;
    if (!is_stopped_)
      context_.say(
          "a node does not answer, or lacks the program or the results folder, so each node gets a job step "
          "of its own");
    return false;
  }

  /// Appends `linksurvey run` to a launcher's command. The step writes steps/NAME.h5.
  Step survey_step(Command launcher, const std::string& name) const {
    Step step{std::move(launcher), folder_.steps / (name + ".h5")};
    std::vector<std::string>& words = step.command.words;
    words.insert(words.end(), {program_path(), "run", "-o", step.result});
    if (const std::string scenario = settings_.options["LINKSURVEY_SCENARIO"]; !scenario.empty())
      words.insert(words.end(), {"--simulate", scenario});
    std::ranges::copy(settings_.run_options(), std::back_inserter(words));
    step.command.variables["LINKSURVEY_JOB"] = first_job_.empty() ? folder_.stored_job() : first_job_;
    step.command.log = folder_.steps / (name + ".log");
    return step;
  }

  /// Surveys all nodes in one job step, with one MPI rank for each GPU.
  void survey_in_one_step() {
    const bool slurm_manages_gpus = settings_.unmanaged_gpus == 0;
    Step step =
        survey_step(launch_on_all(launch_, nodes_, slurm_manages_gpus, folder_.steps / "hosts"), "job");
    step.command.shows_errors = true;
    const StepEnd end = run_steps(context_, {step}, /*parallel=*/1, step_seconds_).front();
    if (end.was_killed) context_.say("the step did not end in time, and was killed");
  }

  /// Runs one job step for each node, and notes in `left_nothing_` the nodes whose step left no file. The
  /// step has one task, which starts a process for each GPU, so it needs no MPI.
  void survey_in_separate_steps(const std::vector<AllocatedNode>& nodes) {
    // Each call needs its own file names: node-n1.h5 for the first, node-n1.2.h5 for the second, and so on.
    ++passes_;
    const std::string suffix = passes_ == 1 ? "" : fmt::format(".{}", passes_);
    std::vector<Step> steps;
    for (const AllocatedNode& node : nodes) {
      Command command = srun_command();
      command.words.insert(command.words.end(),
                           {"--mpi=none", "--nodes=1", "--nodelist=" + node.name, "--ntasks=1"});
      if (settings_.unmanaged_gpus == 0) command.words.push_back(fmt::format("--gpus={}", node.gpus));
      steps.push_back(survey_step(command, "node-" + node.name + suffix));
    }
    const std::vector<StepEnd> ends = run_steps(context_, steps, settings_.parallel, step_seconds_);
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const std::filesystem::path& result = steps[index].result;
      if (!ends[index].was_started) continue;
      // A run that was killed leaves only its part files, in the folder NAME.h5.parts.
      const bool left_a_file = exists(result) || std::filesystem::exists(result.string() + ".parts");
      if (left_a_file) continue;
      left_nothing_[nodes[index].name] =
          ends[index].was_killed ? "its step did not end in time" : first_complaint(steps[index].command.log);
    }
  }

  /// Merges the results of all steps so far into the job's survey, and judges the job's nodes. If
  /// `judges_with_other_jobs_` is set, the folder's other surveys are used too, unless they cannot be judged.
  Judgement merge_and_judge() const {
    store::MergeRequest request{.inputs = {folder_.steps}, .output = folder_.survey, .replace = true};
    for (const std::string& name : all_nodes_) {
      const std::string why_no_result = left_nothing_.contains(name) ? left_nothing_.at(name) : "";
      request.expected.push_back({name, partition_, why_no_result});
    }
    store::merge_surveys(request, context_.say);
    const std::string criteria = settings_.options["LINKSURVEY_CRITERIA"];
    if (!judges_with_other_jobs_) return Judgement({folder_.survey}, criteria);
    try {
      return Judgement(results_.surveys(), criteria, /*only=*/all_nodes_);
    } catch (const InputError& error) {
      context_.say(fmt::format("judging this job without the others: {}", error.what()));
      return Judgement({folder_.survey}, criteria);
    }
  }

  /// Surveys each node that `needs_repeat` again, in a job step of its own, and updates the judgement. A node
  /// whose own step has already left no file is not tried again.
  void repeat(Judgement& judgement, bool (*needs_repeat)(const NodeStatus&)) {
    std::vector<AllocatedNode> suspects;
    std::vector<std::string> names;
    for (const AllocatedNode& node : nodes_) {
      const auto status = judgement.nodes().find(node.name);
      if (status == judgement.nodes().end() || !needs_repeat(status->second)) continue;
      if (left_nothing_.contains(node.name)) continue;
      suspects.push_back(node);
      names.push_back(node.name);
    }
    if (suspects.empty()) return;
    pause_before_repeat();
    if (context_.stop_requested()) return;
    context_.say(fmt::format("repeating {}, each in a step of its own", fold_hostlist(names)));
    survey_in_separate_steps(suspects);
    judgement = merge_and_judge();
  }

  /// Writes and prints the job's verdict. In a submission it is marked as provisional, and the report is left
  /// to the merge job. A job that was submitted with plain sbatch writes its own report.
  void write_verdict(const Judgement& judgement) const {
    std::string text = judgement.text();
    // The folder expected/ is made by linksurvey-submit, so a plain sbatch job does not find one.
    const bool is_part_of_submission = is_directory(results_.expected());
    if (is_part_of_submission) {
      text += fmt::format(
          "This verdict is provisional. The final one compares the nodes of all jobs: see {}/verdict.txt\n",
          results_.path().string());
    }
    write_text_file(folder_.verdict, text, /*replace=*/true);
    context_.print_verdict(text);
    if (!is_part_of_submission)
      write_report(context_, folder_.survey, settings_.options["LINKSURVEY_CRITERIA"]);
    context_.say("the survey is " + folder_.survey.string());
  }

  Context context_;
  Settings settings_;
  ResultsFolder results_;
  JobFolder folder_;
  std::vector<std::string> all_nodes_;
  std::string partition_;
  std::vector<AllocatedNode> nodes_;
  Launch launch_;
  double step_seconds_ = 0;
  /// A job that repeats nodes stores their runs under the job that first had them.
  std::string first_job_ = environment("LINKSURVEY_JOB");
  /// If set, the nodes are judged together with the folder's other jobs, which hold their earlier runs and
  /// their peers.
  bool judges_with_other_jobs_ = !environment("LINKSURVEY_SUSPECTS").empty();

  bool is_stopped_ = false;
  int passes_ = 0;  ///< How often `survey_in_separate_steps` has been called
  /// The nodes whose own step left no file, with the cause where it is known. They are not tried again.
  std::map<std::string, std::string> left_nothing_;
};

}  // namespace

int run_survey_job(const Context& context, const Options& given) {
  const std::string id = environment("SLURM_JOB_ID");
  if (id.empty()) throw InputError("submit survey.sbatch with sbatch or linksurvey-submit (see its --help)");
  Options options = environment_options();
  options.override_with(given);
  return SurveyJob(context, checked_settings(options), id).run();
}

}  // namespace linksurvey::site
