#include "examination.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>

#include "linksurvey/model/measurement.hpp"
#include "linksurvey/runner/process.hpp"
#include "linksurvey/store/merge.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "node_activity.hpp"
#include "scratch_folder.hpp"
#include "settings.hpp"

namespace linksurvey::site {
namespace {

constexpr const char* default_state_folder = "/var/lib/linksurvey";
/// slurmd kills a health check at 60 s.
constexpr int default_deadline_seconds = 55;
constexpr int least_deadline_seconds = 20;
constexpr int default_timeout_seconds = 10;
/// The pause before a second run, so that one short disturbance cannot slow both runs.
constexpr int default_pause_seconds = static_cast<int>(longest_dip_seconds);
/// A second run is started only if this much time is left. With less, it might be killed before it has a
/// result.
constexpr double least_run_seconds = 8;
/// A run may take this long plus three timeouts. After that it is killed, and what it has saved is judged.
constexpr double base_run_seconds = 30;
/// The time that a run gets to save its results between SIGTERM and SIGKILL.
constexpr double saving_seconds = 2;

/// Returns --deadline in seconds, or the default if it was not given. Throws InputError if it is invalid.
int deadline_of(const HealthOptions& options) {
  if (options.deadline.empty()) return default_deadline_seconds;
  return whole_number(options.deadline, "--deadline", least_deadline_seconds);
}

/// Like `deadline_of`, but an invalid --deadline also gives the default.
double deadline_or_default(const HealthOptions& options) {
  try {
    return deadline_of(options);
  } catch (const InputError&) {
    return default_deadline_seconds;
  }
}

std::string first_line(const std::filesystem::path& file) {
  std::string line;
  std::ifstream stream(file);
  std::getline(stream, line);
  return line;
}

/// Keeps a failure in a file until a run passes. A rehearsal, which is a check with --simulate, uses a
/// separate file, so it never creates or clears a real failure.
class FailureMemory {
 public:
  explicit FailureMemory(const HealthOptions& options)
      : is_rehearsal_(!options.scenario.empty()),
        real_file_(std::filesystem::path(options.state.empty() ? default_state_folder : options.state) /
                   (runner::node_name() + ".failure")) {
    if (!is_rehearsal_) {
      own_file_ = real_file_;
    } else if (!options.state.empty()) {
      own_file_ = std::filesystem::path(real_file_).replace_extension(".simulated-failure");
    }
  }

  /// Whether this is a rehearsal, and the real node has a recorded failure.
  bool rehearses_on_failed_node() const { return is_rehearsal_ && file_exists(real_file_); }

  /// Returns the line of the recorded failure, or empty text if there is none. A real failure is returned in
  /// preference to a simulated one.
  std::string recall() const {
    if (file_exists(real_file_)) return health_prefix(/*simulated=*/false) + first_line(real_file_);
    // In a real check `own_file_` is `real_file_`, so a file that is found here must be a rehearsal's.
    return file_exists(own_file_) ? health_prefix(/*simulated=*/true) + first_line(own_file_) : "";
  }

  /// Returns the file that `remember` writes and `forget` removes.
  const std::filesystem::path& file() const { return own_file_; }

  /// Records a failure, and throws InputError if it cannot. A rehearsal without --state records nothing.
  /// Later checks read only the first line. The findings below it are for the administrator.
  void remember(const std::string& line, const std::vector<std::string>& findings) const {
    if (own_file_.empty()) return;
    std::error_code ignored;  // If the folder cannot be made, the write below reports the error
    create_directories(own_file_.parent_path(), ignored);
    std::string text = line + "\n";
    for (const std::string& finding : findings) text += "\n" + finding + "\n";
    if (is_rehearsal_) text += "\nThese results are SIMULATED.\n";
    write_text_file(own_file_, text, /*replace=*/true);
  }

  void forget() const {
    std::error_code error;
    if (file_exists(own_file_)) remove(own_file_, error);
    if (error) throw InputError(fmt::format("cannot remove {}: {}", own_file_.string(), error.message()));
  }

 private:
  static bool file_exists(const std::filesystem::path& file) {
    std::error_code unreadable;
    return is_regular_file(file, unreadable);
  }

  bool is_rehearsal_;
  /// The file that holds a failure of the real node. A rehearsal only reads it.
  std::filesystem::path real_file_;
  /// The file that this check writes and removes. It is empty for a rehearsal without --state.
  std::filesystem::path own_file_;
};

/// The result of one health check, before any earlier failure is taken into account.
struct Outcome {
  std::string_view result;            ///< One of the words in `result_word`
  std::string text;                   ///< The explanation for the user
  std::string metrics;                ///< Empty if the node was not judged
  std::vector<std::string> findings;  ///< Each finding in full
};

/// Tests this node once for the health check: one quick run, and a second one if a rate was low only once.
class Examination {
 public:
  /// Validates the options, and reads the timeout and the pause before a second run. A timeout that is too
  /// long for the deadline is lowered. Throws InputError if an option is wrong.
  Examination(const Context& context, const HealthOptions& options, const JudgeRuns& judge)
      : context_(context),
        options_(options),
        judge_(judge),
        limits_(options),
        start_(context.clock.seconds()) {
    if (!options.mistake.empty()) throw InputError(options.mistake);
    deadline_of(options);  // Throws if --deadline is invalid
    const int timeout =
        options.timeout.empty() ? default_timeout_seconds : whole_number(options.timeout, "--timeout", 1);
    timeout_seconds_ = std::min(timeout, static_cast<int>(limits_.longest_timeout));
    if (const std::string pause = environment("LINKSURVEY_REPEAT_PAUSE"); !pause.empty())
      pause_seconds_ = whole_number(pause, "LINKSURVEY_REPEAT_PAUSE", 0);
  }

  /// Tests the node, unless it is busy. Throws InputError if a run leaves no result or cannot be judged.
  Outcome run() {
    if (is_busy()) return {result_word::skipped, "not tested, because the node is busy"};
    HealthVerdict verdict = survey_and_judge("first");
    if (needs_second_run(verdict.status)) {
      const bool has_time = elapsed() + pause_seconds_ + least_run_seconds <= limits_.runs_end;
      if (!has_time)
        return {result_word::incomplete,
                "not judged, because there was no time left to measure a low rate again: " + verdict.line};
      context_.clock.sleep(pause_seconds_);
      if (is_busy()) return became_busy();
      verdict = survey_and_judge("repeat");
    }
    return outcome_of(verdict);
  }

 private:
  static Outcome became_busy() { return {result_word::skipped, "not judged, because the node became busy"}; }

  /// Turns the verdict into the result of the check. A low rate fails the node only if the node is still
  /// idle, because a job that started during the run could have caused it.
  Outcome outcome_of(const HealthVerdict& verdict) const {
    const NodeStatus& status = verdict.status;
    const auto judged = [&](std::string_view result) {
      return Outcome{
          .result = result, .text = verdict.line, .metrics = verdict.metrics, .findings = verdict.findings};
    };
    if (status.standing == check::Status::pass) return judged(result_word::pass);
    if (status.standing == check::Status::warn) return judged(result_word::warn);
    // Wrong data, a hang or a degraded link fails even a busy node, because other work cannot cause them.
    if (status.fails_by_fact) return judged(result_word::fail);
    // A node for which the criteria have no class is incomplete. Report that as an error, because the setup
    // is wrong. If the node also fails a built-in limit, its status is `fail` instead, which is handled
    // below.
    if (status.standing == check::Status::incomplete && !status.criteria_mismatch.empty())
      return {.result = result_word::error, .text = status.criteria_mismatch, .metrics = verdict.metrics};
    if (status.is_disturbed) return {result_word::skipped, "not judged, because a GPU or the host is in use"};
    if (status.standing == check::Status::incomplete) return judged(result_word::incomplete);
    // Only a failure by a low rate is left.
    if (is_busy()) return became_busy();
    return judged(result_word::fail);
  }

  /// Whether a rate was low only once, so that a second run can decide. A node that has already failed, or
  /// that is in use, gets no second run.
  static bool needs_second_run(const NodeStatus& status) {
    return status.standing == check::Status::incomplete && status.has_unconfirmed_rate &&
           !status.is_disturbed;
  }

  double elapsed() const { return context_.clock.seconds() - start_; }

  bool is_busy() const { return node_is_busy(context_, limits_.query); }

  /// Runs the quick profile into NAME.h5, and judges all runs of this check together. Throws InputError if
  /// they left no result.
  HealthVerdict survey_and_judge(const std::string& name) {
    const std::filesystem::path runs = scratch_.path() / "runs";
    create_directories(runs);
    Command command{.words = {program_path(), "run", "--profile", "quick", "--timeout",
                              std::to_string(timeout_seconds_), "-o", runs / (name + ".h5")},
                    // Remove CUDA_VISIBLE_DEVICES, because in an epilog it lists only the last job's GPUs.
                    .variables = {{"LINKSURVEY_JOB", job_}, {"CUDA_VISIBLE_DEVICES", std::nullopt}}};
    if (!options_.criteria.empty())
      command.words.insert(command.words.end(), {"--criteria", options_.criteria});
    if (!options_.scenario.empty())
      command.words.insert(command.words.end(), {"--simulate", options_.scenario});
    const double seconds = std::min(base_run_seconds + 3 * timeout_seconds_, limits_.runs_end - elapsed());
    const Finished finished = run_command(context_.processes, context_.clock, command,
                                          {.seconds = seconds, .grace_seconds = saving_seconds});

    if (std::optional<HealthVerdict> verdict = judge_(runs)) return *verdict;

    // There is nothing to judge. The run's first error message, if it has one, says why.
    const std::vector<std::string> lines = split(finished.errors, "\n");
    if (lines.empty()) throw InputError("the run left no result");
    constexpr std::string_view prefix = "linksurvey: ";
    std::string cause = lines.front();
    if (cause.starts_with(prefix)) cause.erase(0, prefix.size());
    throw InputError(cause);
  }

  const Context& context_;
  const HealthOptions& options_;
  const JudgeRuns& judge_;
  HealthLimits limits_;
  double start_;
  int timeout_seconds_ = 0;
  int pause_seconds_ = default_pause_seconds;
  ScratchFolder scratch_;
  /// Both runs are stored under this job name, so that the second counts as a repeat of the first.
  std::string job_ = fmt::format("health-{:08x}", std::random_device()());
};

/// Judges the runs in this folder, and returns nothing if they left no result.
std::optional<HealthVerdict> judge_runs(const std::filesystem::path& runs, const std::string& criteria) {
  // A run that was killed leaves only its part file, so the runs are merged first.
  const std::filesystem::path merged = runs.parent_path() / "merged.h5";
  try {
    store::merge_surveys({.inputs = {runs}, .output = merged, .replace = true}, [](std::string_view) {});
  } catch (const InputError&) {
    return std::nullopt;  // The merge fails if the folder has no usable file
  }
  const Judgement judgement({merged}, criteria, /*only=*/{}, CriteriaLines::of_quick_profile);
  if (judgement.nodes().size() != 1)
    throw InputError("a health check judges one node, and the run has several");
  return HealthVerdict{.status = judgement.nodes().begin()->second,
                       .line = judgement.health_line(),
                       .metrics = judgement.metrics(),
                       .findings = judgement.health_findings()};
}

/// Runs an action whose failure must not change the outcome. An error is only printed.
void try_or_warn(const Context& context, const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    context.say(error.what());
  }
}

}  // namespace

HealthLimits::HealthLimits(const HealthOptions& options) {
  // The numbers below are the seconds for the default deadline of 55 s. With --deadline 110, they double.
  const double scale = deadline_or_default(options) / default_deadline_seconds;
  query = 3 * scale;
  longest_timeout = 30 * scale;
  runs_end = 40 * scale - options.seconds_spent;
  examiner_end = 49 * scale - options.seconds_spent;
  report = 2 * scale;
}

std::string health_prefix(bool simulated) { return simulated ? "linksurvey (simulated): " : "linksurvey: "; }

void examine_node(const Context& context, const HealthOptions& options, const JudgeRuns& judge) {
  const auto tell_parent = [&](std::string_view word, const std::string& text) {
    context.print(fmt::format("{} {}\n", word, printable(text)));
  };
  const FailureMemory memory(options);
  const std::string remembered = memory.recall();
  // Print an earlier failure first, so that the parent knows of it even if the test below hangs.
  if (!remembered.empty()) tell_parent(result_word::remembered, remembered);
  if (memory.rehearses_on_failed_node()) {
    tell_parent(result_word::skipped,
                "the rehearsal was skipped, because it cannot clear a real failure: run the check without a "
                "scenario");
    return;
  }

  Outcome outcome;
  try {
    outcome = Examination(context, options, judge).run();
  } catch (const std::runtime_error& error) {
    tell_parent(result_word::error, error.what());
    return;
  }
  // A warning does not clear an earlier failure, so the node still counts as failed. A user who accepts the
  // warning can clear the failure by removing its file.
  if (outcome.result == result_word::warn && !remembered.empty())
    outcome.text += fmt::format("; to accept this warning, remove {}", memory.file().string());
  // Print the outcome before writing any file, because the file system may hang.
  for (const std::string& finding : outcome.findings) tell_parent(result_word::finding, finding);
  tell_parent(outcome.result, outcome.text);
  if (outcome.result == result_word::pass) try_or_warn(context, [&] { memory.forget(); });
  if (outcome.result == result_word::fail)
    try_or_warn(context, [&] { memory.remember(outcome.text, outcome.findings); });
  if (!options.metrics.empty() && !outcome.metrics.empty())
    try_or_warn(context, [&] { write_text_file(options.metrics, outcome.metrics, /*replace=*/true); });
}

void examine_node(const Context& context, const HealthOptions& options) {
  examine_node(context, options,
               [&](const std::filesystem::path& runs) { return judge_runs(runs, options.criteria); });
}

}  // namespace linksurvey::site
