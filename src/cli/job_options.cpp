#include "job_commands.hpp"
#include "program.hpp"

namespace linksurvey::cli {
namespace {

/// CLI11 leaves an option out of the help if the name of its group is empty.
constexpr const char* hidden = "";

constexpr const char* submit_footer = R"(Forms:
  linksurvey-submit -p PARTITIONS | -w HOSTLIST [OPTION]... [-- OPTION OF linksurvey run...]
  linksurvey-submit --again FOLDER [OPTION]...
  linksurvey-submit --wait -o FOLDER [--criteria FILE]

Any other --OPTION[=VALUE], such as --gpus-per-task=1, is passed to sbatch for the survey jobs. The
defaults are the settings at the top of survey.sbatch.

If Slurm refuses a job or would never start it, the job is made smaller or shorter. If a job ends
without a result, it is split and submitted again until the node that causes this is found. Nodes
that are down, drained or reserved are recorded as not tested, and the others do not wait for them.

Exit status: 0 submitted, 2 a job was not submitted or cannot start, 130 interrupted.
With --wait: 0 all nodes passed, 1 a node failed, 3 a node is incomplete.)";

constexpr const char* health_footer =
    R"(linksurvey-health surveys this node with the quick profile, unless it is busy, and prints one line.
It exits 1 if the node fails, and keeps doing so until a later run passes. It exits 2 if the check
could not run or the criteria have no class for this node, and otherwise 0. The cause of an exit
status 2 goes to syslog, and so does each finding in full.

As a Slurm epilog it also drains a failed node, with the printed line as the reason. An epilog exits
0 instead of 2, because Slurm would otherwise drain every node for one mistyped option.)";

/// Adds the option of one setting, such as --partition. Its value is stored in `given.variables`, under the
/// name of the setting's variable.
void add_named_setting(CLI::App& command, const site::NamedSetting& setting, site::Options& given) {
  const bool has_short_option = *setting.short_option != '\0';
  const std::string names =
      has_short_option ? fmt::format("{},{}", setting.short_option, setting.option) : setting.option;
  const auto take = [&given, &setting](const std::string& value) {
    // An empty value clears an sbatch setting, as in --reservation "". For other options it is refused,
    // because it probably comes from a shell variable that is not set.
    const bool may_be_empty = std::string_view(setting.variable).starts_with("SBATCH_");
    const bool is_next_option = value.starts_with("--");  // The user left the value out
    if (is_next_option || (value.empty() && !may_be_empty))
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
  command.add_option("-x,--exclude", request.exclude, "Leave these nodes out; @FILE reads them from a file")
      ->type_name("HOSTLIST");
  command
      .add_option("-o,--output", request.folder,
                  "The results folder, which all nodes must share; by default named after the time")
      ->type_name("FOLDER");
  command
      .add_option(
          "--again", options.again_folder,
          "Survey the failed and incomplete nodes of this results folder again, or the nodes given with -w")
      ->type_name("FOLDER");
  command
      .add_option("-t,--time", options.time_limit,
                  "The time limit of each survey job; by default estimated from the tests")
      ->type_name("LIMIT");
  command.add_flag("--wait", request.wait,
                   "Show progress and then the verdict; Ctrl-C does not stop the jobs");
  command.add_flag("-n,--dry-run", request.dry_run, "Only print the sbatch commands");
  command.add_option("run-options", request.given.run, "After --, the options of linksurvey run")
      ->type_name("")
      ->take_all();

  // Only the batch scripts use these options.
  command.add_flag("--in-job", options.in_job)->group(hidden);
  command.add_option("--follow-up", options.follow_up_folder)->group(hidden);
  command.add_option("--merge-only", options.merge_folder)->group(hidden);
  command.add_option("--node", options.merge_nodes)->group(hidden);
  // Unknown options are kept, to be passed to sbatch.
  command.allow_extras();
  command.parse_complete_callback(
      [&command = command, &unknown = options.unknown] { unknown = command.remaining(); });
}

/// Adds the `health` command. A wrong option is only recorded in `options.mistake`, and reported later. An
/// epilog must not fail because of it, and a node that failed earlier must still be reported as failed.
void add_health(Program& program) {
  auto [command, options] = program.add("health", check_health, "Check this node, for NHC or a Slurm epilog");
  command.footer(health_footer);
  std::string& mistake = options.mistake;
  // Adds an option with a text value. A missing value becomes the mistake, and not an error of the parser.
  const auto add = [&command = command, &mistake](const char* name, const char* value_name,
                                                  std::string& target, const char* help) {
    const auto take = [name, &target, &mistake](const CLI::results_t& values) {
      target = values.empty() ? "" : values.back();
      if (target.empty()) mistake = fmt::format("{} needs a value (see --help)", name);
      return true;  // Tells CLI11 that the value was accepted
    };
    command.add_option(name, take, help)->type_name(value_name)->expected(0, 1)->take_last();
  };
  add("--criteria", "FILE", options.criteria, "Judge against these criteria too");
  add("--timeout", "SECONDS", options.timeout,
      "How long to wait for a GPU that does not answer; 10 by default");
  add("--deadline", "SECONDS", options.deadline, "How long the whole check may take; 55 by default");
  add("--state", "FOLDER", options.state, "Where a failure is remembered; /var/lib/linksurvey by default");
  add("--prometheus", "FILE", options.metrics, "Write the latest verdict to this file, for node_exporter");
  add("--simulate", "SCENARIO", options.scenario, "Rehearse on simulated GPUs");

  // Users do not give these. The calling script does, or this program when it starts its child process.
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
