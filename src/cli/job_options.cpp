#include "job_commands.hpp"
#include "program.hpp"

namespace linksurvey::cli {
namespace {

constexpr const char* hidden = "";

constexpr const char* submit_footer = R"(Forms:
  linksurvey-submit -p PARTITIONS | -w HOSTLIST [OPTION]... [-- OPTION OF linksurvey run...]
  linksurvey-submit --again FOLDER [OPTION]...
  linksurvey-submit --wait -o FOLDER

Any other --OPTION[=VALUE] goes to sbatch for the survey jobs, like --gpus-per-task=1. The defaults
are the settings at the top of survey.sbatch.

A job that Slurm refuses or would hold for ever is made smaller or shorter. A job that is lost is
split and submitted again, until the node that lost it stands alone. Nodes that are down, drained
or reserved are recorded as not tested, and hold nothing up.

Exit status: 0 submitted, 2 a job was not or cannot start, 130 interrupted.
With --wait: 0 all passed, 1 a node failed, 3 one is incomplete.)";

constexpr const char* health_footer =
    R"(linksurvey-health surveys this node with the quick profile, unless it is busy, and prints one line.
It exits 1 if the node failed, and from then on until a run passes. Otherwise it exits 0, or 2 if
it could not run. That, and a run that is incomplete, also go to syslog.

As a Slurm epilog it also drains a failed node, with that line as the reason. There it exits 0 in
place of 2, because Slurm would drain every node for a mistyped option.)";

void add_named_setting(CLI::App& command, const site::NamedSetting& setting, site::Options& given) {
  const std::string names = *setting.short_option == '\0'
                                ? setting.option
                                : fmt::format("{},{}", setting.short_option, setting.option);
  const auto take = [&given, &setting](const std::string& value) {
    // An empty value takes back a setting of sbatch, as in --reservation "". Any other is likely an unset
    // variable.
    const bool may_be_empty = std::string_view(setting.variable).starts_with("SBATCH_");
    if (value.starts_with("--") || (value.empty() && !may_be_empty))
      throw InputError(fmt::format("{} needs a value (see --help)", setting.option));
    given.variables[setting.variable] = value;
  };
  command.add_option_function<std::string>(names, take, setting.help)->type_name(setting.value);
}

void add_submit(Program& program) {
  auto [command, options] =
      program.add("submit", submit_jobs, "Survey whole partitions through Slurm, and merge the results");
  command.footer(submit_footer);
  command.option_defaults()->take_last();
  site::SubmitRequest& request = options.request;
  for (const site::NamedSetting& setting : site::named_settings)
    add_named_setting(command, setting, request.given);
  command.add_option("-w,--nodelist", request.nodes, "Survey only these nodes; @FILE reads them from a file")
      ->type_name("HOSTLIST");
  command.add_option("-x,--exclude", request.exclude, "Leave these nodes out; @FILE too")
      ->type_name("HOSTLIST");
  command
      .add_option("-o,--output", request.folder,
                  "For the results, on a shared file system; by default named after the time")
      ->type_name("FOLDER");
  command
      .add_option("--again", options.again_folder,
                  "Survey that folder's failed and incomplete nodes again, or those of -w")
      ->type_name("FOLDER");
  command
      .add_option("-t,--time", options.time_limit, "Instead of the time limit that is sized from the plan")
      ->type_name("LIMIT");
  command.add_flag("--wait", request.wait,
                   "Show progress, and end with the verdict; the jobs go on if it is interrupted");
  command.add_flag("-n,--dry-run", request.dry_run,
                   "Print the sbatch commands, and submit and write nothing");
  command.add_option("run-options", request.given.run, "After --, the options of linksurvey run")
      ->type_name("")
      ->take_all();

  command.add_flag("--in-job", options.in_job)->group(hidden);
  command.add_option("--follow-up", options.follow_up_folder)->group(hidden);
  command.add_option("--merge-only", options.merge_folder)->group(hidden);
  command.add_option("--node", options.merge_nodes)->group(hidden);
  command.allow_extras();
  command.parse_complete_callback(
      [&command = command, &unknown = options.unknown] { unknown = command.remaining(); });
}

/// No mistake is refused here, because an epilog must not fail for one, and an earlier failure must still
/// stand.
void add_health(Program& program) {
  auto [command, options] = program.add("health", check_health, "Check this node, for NHC or a Slurm epilog");
  command.footer(health_footer);
  std::string& mistake = options.mistake;
  const auto add = [&command = command, &mistake](const char* name, const char* value, std::string& target,
                                                  const char* help) {
    const auto take = [name, &target, &mistake](const CLI::results_t& values) {
      target = values.empty() ? "" : values.back();
      if (target.empty()) mistake = fmt::format("{} needs a value (see --help)", name);
      return true;
    };
    command.add_option(name, take, help)->type_name(value)->expected(0, 1)->take_last();
  };
  add("--criteria", "FILE", options.criteria, "Judge against these criteria too");
  add("--timeout", "SECONDS", options.timeout, "How long a GPU may take to answer; 10 by default");
  add("--deadline", "SECONDS", options.deadline, "How long the whole check may take; 55 by default");
  add("--state", "FOLDER", options.state, "Where a failure is remembered; /var/lib/linksurvey by default");
  add("--prometheus", "FILE", options.metrics, "Keep the latest verdict there, for node_exporter");
  add("--simulate", "SCENARIO", options.scenario, "Rehearse on simulated GPUs");

  command.add_flag("--examine", options.examine)->group(hidden);
  command.add_option("--mistake", mistake)->group(hidden);
  command.add_option("--seconds-spent", options.seconds_spent)->group(hidden);
  command.allow_extras();
  command.parse_complete_callback([&command = command, &mistake] {
    const std::vector<std::string> unknown = command.remaining();
    if (!unknown.empty()) mistake = fmt::format("cannot use '{}' (see --help)", unknown.front());
  });
}

}  // namespace

void add_job_commands(Program& program) {
  add_submit(program);
  add_health(program);
}

}  // namespace linksurvey::cli
