// The parent process of the health check.

#include "linksurvey/site/health.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "examination.hpp"
#include "linksurvey/runner/process.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

/// What the examiner printed before it ended or ran out of time.
struct Report {
  std::string result{result_word::error};  ///< One of the words in `result_word`
  std::string text;
  std::string remembered;  ///< The line of an earlier failure, or empty if there is none
  std::vector<std::string> findings;
};

/// Reads the examiner's lines, each of which is "WORD TEXT". If it printed no result, the result is `error`,
/// and the text says how the examiner ended.
Report read_report(const Finished& examiner) {
  Report report;
  const bool ended_in_time = examiner.status.has_value();
  if (ended_in_time) {
    report.text = fmt::format("it ended with status {} and no verdict", *examiner.status);
  } else {
    report.text = "it did not end in time";
  }
  for (const std::string& line : split(examiner.output, "\n")) {
    const std::size_t space = line.find(' ');
    if (space == std::string::npos) continue;
    const std::string word = line.substr(0, space);
    const std::string text = line.substr(space + 1);
    if (word == result_word::remembered) {
      report.remembered = text;
    } else if (word == result_word::finding) {
      report.findings.push_back(text);
    } else {
      report.result = word;
      report.text = text;
    }
  }
  return report;
}

/// Whether Slurm runs this as an epilog. If NHC runs it, even from an epilog, NHC decides whether to drain.
bool is_epilog() {
  return environment("SLURM_SCRIPT_CONTEXT") == "epilog_slurmd" && environment("NHC_PID").empty();
}

/// Prints the line of a failed node and returns the exit status for it. In an epilog it also drains the
/// node, with that line as the reason.
int report_failure(const Context& context, const std::string& line, double drain_seconds) {
  context.print(line + "\n");
  if (is_epilog()) {
    const Command drain{
        {"scontrol", "update", "NodeName=" + runner::node_name(), "State=drain", "Reason=" + line}};
    if (run_command(context.processes, context.clock, drain, {drain_seconds}).status != 0)
      context.say("scontrol could not drain the node, but Slurm will drain it because the epilog fails");
  }
  return runner::exit_node_failed;
}

/// Sends the result to syslog with its findings in full, unless the node passed or was skipped.
void tell_syslog(const Context& context, const Report& report, bool is_rehearsal, double seconds) {
  if (report.result == result_word::pass || report.result == result_word::skipped) return;
  std::string text =
      report.findings.empty() ? report.text : fmt::format("{}", fmt::join(report.findings, " | "));
  if (report.result == result_word::error) text = "could not run: " + text;
  if (is_rehearsal) text = "(simulated) " + text;
  const bool is_error = report.result == result_word::fail || report.result == result_word::error;
  const Command logger{
      {"logger", "-p", is_error ? "daemon.err" : "daemon.warning", "-t", "linksurvey-health", "--", text}};
  run_command(context.processes, context.clock, logger, {seconds});
}

}  // namespace

int check_health(const Context& context, const HealthOptions& options,
                 const std::vector<std::string>& examiner) {
  const HealthLimits limits(options);
  const Finished finished = run_command(context.processes, context.clock, {examiner}, {limits.examiner_end});
  const Report report = read_report(finished);
  const bool is_rehearsal = !options.scenario.empty();
  const std::string prefix = health_prefix(is_rehearsal);
  // Pass on the examiner's error messages. The examiner does not share this process's standard error, because
  // a stuck examiner would then hold the caller's pipe open.
  for (const std::string& line : split(finished.errors, "\n")) context.say(line);
  tell_syslog(context, report, is_rehearsal, limits.report);
  if (report.result == result_word::fail) return report_failure(context, prefix + report.text, limits.report);

  // An earlier failure stands until a run passes, even if this check only warned, was skipped or could not
  // run.
  if (!report.remembered.empty() && report.result != result_word::pass) {
    return report_failure(context,
                          fmt::format("{}. That is from an earlier check, and stands until the node passes "
                                      "without a warning. This check: {}",
                                      report.remembered, report.text),
                          limits.report);
  }
  if (report.result != result_word::error) {
    context.print(prefix + report.text + "\n");
    return 0;
  }
  context.say(report.text);
  // The check could not run. An epilog still exits 0, because Slurm drains a node whose epilog fails, and a
  // mistyped option would then drain every node.
  return is_epilog() ? 0 : runner::exit_unusable;
}

}  // namespace linksurvey::site
