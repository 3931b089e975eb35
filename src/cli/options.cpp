#include <fmt/ranges.h>

#include "commands.hpp"
#include "console.hpp"
#include "linksurvey/predict/predict.hpp"
#include "linksurvey/runner/transport.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"
#include "linksurvey/support/units.hpp"
#include "linksurvey/support/version.hpp"
#include "program.hpp"

namespace linksurvey::cli {
namespace {

/// This is the least value of --soak and --timeout. It leaves time for about three timed windows of 32 ms.
constexpr double least_seconds = 0.1;
constexpr int max_gpu_position = 1023;

/// Parses names that are separated by commas or blanks. `what`, such as "test", is for the error message.
template <class Enum>
std::vector<Enum> parse_enum_list(const std::string& text, std::string_view what) {
  std::vector<Enum> values;
  for (const std::string& name : split(text, ", ")) values.push_back(parse_enum<Enum>(name, what));
  return values;
}

std::vector<Placement> parse_placements(const std::string& text) {
  return parse_enum_list<Placement>(lower_case(trimmed(text)) == "both" ? "near,far" : text, "placement");
}

/// Parses a time such as 500ms into seconds. Throws InputError if it is under `least_seconds`.
double parse_duration(const std::string& text, std::string_view option) {
  const double seconds = parse_seconds(text);
  if (seconds < least_seconds)
    throw InputError(fmt::format("{} must be at least {} s", option, least_seconds));
  return seconds;
}

/// Adds a text option that refuses an empty value. It is for options that turn a test on, so that an unset
/// shell variable cannot silently leave that test out.
CLI::Option* add_not_empty(CLI::App& command, const std::string& name, std::string& target,
                           const char* help) {
  return command.add_option(name, CLI::callback_t(), help)->each([name, &target](const std::string& text) {
    if (trimmed(text).empty()) throw InputError(name + " is empty: give it a value, or leave it out");
    target = text;
  });
}

/// Parses a rate in GB/s, such as "307.2" or "307.2 GB/s", and returns it in bytes per second.
double parse_dram_peak(const std::string& text) {
  char* end = nullptr;
  const double rate = std::strtod(text.c_str(), &end);
  const std::string unit = lower_case(trimmed(end));
  if (std::isfinite(rate) && rate > 0 && (unit.empty() || unit == "gb/s")) return rate * gigabyte;
  throw InputError(fmt::format("--dram-peak '{}' is not a rate: give GB/s of one socket, like 307.2", text));
}

/// Adds the input files as positional arguments, of which at least one is required.
void add_files(CLI::App& command, std::vector<std::string>& files,
               const char* help = "Surveys or part files") {
  command.add_option("files", files, help)->type_name("FILE")->required();
}

/// Adds --output and --force. It returns --output, so that the caller can make that required.
CLI::Option* add_output(CLI::App& command, auto& options, const char* help) {
  command.add_flag("--force", options.force, "Replace the output file if it exists");
  return command.add_option("-o,--output", options.output, help)->type_name("FILE");
}

/// Adds the options that `run` and `simulate` share.
void add_survey_options(CLI::App& command, SurveyOptions& options) {
  measure::Settings& settings = options.settings;
  add_parsed(command, "--profile", settings.profile, "quick, standard (the default) or full",
             parse_enum<Profile>, "profile")
      ->type_name("NAME");
  const std::string tests = fmt::format("Run only these tests: {}", fmt::join(enum_names(TestKind{}), ", "));
  add_parsed(command, "--tests", settings.tests, tests.c_str(), parse_enum_list<TestKind>, "test")
      ->type_name("LIST");
  add_parsed(command, "--placement", settings.placements, "Which host memory to test: near, far or both",
             parse_placements)
      ->type_name("LIST");
  add_parsed(command, "--soak", settings.soak_seconds, "At the end, copy both ways on all GPUs for this long",
             parse_duration, "--soak")
      ->type_name("SECONDS");
  command.add_flag("--heat", settings.heat, "Keep the GPUs' cores busy during the soak, to heat the cards");
  add_parsed(command, "--dram-peak", settings.dram_peak_bytes_per_second,
             "One socket's peak DRAM rate; the host-memory test is shown as a share of it", parse_dram_peak)
      ->type_name("GB/S");
  command.add_option("--label", options.label, "A note to store with the results")->type_name("TEXT");
}

void add_baseline(Program& program) {
  auto [command, options] =
      program.add("baseline", write_baseline, "Write a criteria file from the healthy nodes of surveys");
  add_files(command, options.files);
  add_output(command, options, "The criteria file to write")->required();
}

void add_check(Program& program) {
  auto [command, options] =
      program.add("check", check_surveys, "Judge surveys: name every bad node and its cause");
  add_files(command, options.files, "Surveys or part files, of any number of jobs");
  command.add_option("--criteria", options.criteria, "Judge against these criteria too")->type_name("FILE");
  command
      .add_option("--expect", options.expect,
                  "Nodes that are incomplete if they have no results: a host list, or @FILE")
      ->type_name("HOSTLIST");
  command
      .add_option("--node", options.nodes,
                  "Give the verdict on these nodes only. They are still compared with all others")
      ->type_name("HOSTLIST");
  command
      .add_option("--explain", options.explain,
                  "Print every check of these nodes: its value, its limit and the limit's source")
      ->type_name("HOSTLIST");
  command.add_flag("--all", options.all, "Print every finding, however long that gets");
  command.add_flag("--json", options.json, "Print the verdict as JSON");
  command
      .add_option("--format", options.format,
                  "text by default; junit for a CI server, prometheus for node_exporter")
      ->type_name("text|json|junit|prometheus");
  command.add_flag("--checksums", options.checksums, "With --json, add the SHA-256 of each file");
  command.add_flag("--drain", options.drain,
                   "Print, but do not run, the scontrol commands that drain the failed nodes");
  command.add_flag("--resume", options.resume,
                   "Print the scontrol commands that resume the nodes that failed earlier and pass now");
  command.add_flag("--brief", options.brief, "Print one line for each node");
  command
      .add_option("--names", options.names,
                  "Print only the host list of the nodes with these statuses, such as fail,incomplete")
      ->type_name("STATUS,...");
}

void add_compare(Program& program) {
  auto [command, options] =
      program.add("compare", compare_surveys, "Compare partitions, hardware classes or runs");
  add_files(command, options.files);
  command
      .add_option("--by", options.by,
                  "What to compare; partition by default. --by run shows changes over time, and whether a "
                  "fault moved with its card")
      ->type_name("partition|class|run");
  command.add_flag("--all", options.all, "Print every metric, job and node, however long that gets");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_export(Program& program) {
  auto [command, options] =
      program.add("export", export_surveys, "Print the measurements of surveys as CSV or JSON");
  add_files(command, options.files);
  command.add_option("--format", options.format, "csv by default; json adds the nodes' hardware")
      ->type_name("csv|json");
}

void add_import(Program& program) {
  auto [command, options] = program.add("import", import_logs, "Convert nvbandwidth's output into a survey");
  add_files(command, options.files, "Logs of nvbandwidth, as text or JSON, from any number of nodes");
  add_output(command, options, "The survey to write")->required();
  command
      .add_option("--node", options.node,
                  "The one node that all the logs come from; by default each log's host, or its file's name")
      ->type_name("NAME");
  command.add_option("--partition", options.partition, "The partition of the nodes")->type_name("NAME");
  command.add_option("--model", options.model, "The GPU model, for logs that do not name it")
      ->type_name("NAME");
}

void add_merge(Program& program) {
  auto [command, options] =
      program.add("merge", merge_surveys, "Build one survey from part files and other surveys");
  command
      .add_option("inputs", options.inputs, "Surveys, part files, and folders to search for *.h5 and *.part")
      ->type_name("FILE_OR_DIR");
  add_output(command, options, "The survey to write")->required();
  // A repeatable option takes one value each time, so that it does not swallow the files after it.
  command.add_option("--expect", options.expect, "Nodes that should have reported")
      ->type_name("HOSTLIST|@FILE")
      ->allow_extra_args(false);
  command
      .add_option("--not-tested", options.not_tested,
                  "Expected nodes that could not be surveyed, and why; may be repeated")
      ->type_name("HOSTLIST=REASON")
      ->allow_extra_args(false);
  command.add_option("--partition", options.partition, "Partition of the --expect and --not-tested nodes")
      ->type_name("NAME");
}

void add_predict(Program& program) {
  auto [command, options] = program.add("predict", predict_workload,
                                        "Predict how long an upload, a kernel and a download will take");
  command.add_option("file", options.file, "A survey")->type_name("FILE")->required();
  add_parsed(command, "--upload", options.upload_bytes, "Bytes to the GPU, such as 256MiB", parse_size)
      ->type_name("SIZE")
      ->required();
  add_parsed(command, "--kernel", options.kernel_seconds,
             "How long the kernel computes on all the uploaded data, without the copies, such as 5ms",
             parse_seconds)
      ->type_name("TIME")
      ->required();
  add_parsed(command, "--download", options.download_bytes, "Bytes back to the host", parse_size)
      ->type_name("SIZE")
      ->required();
  add_parsed(
      command, "--chunks", options.chunks,
      "How many chunks the work is cut into, so that copies and kernel overlap; by default the best count",
      parse_count, "--chunks", 1, predict::max_predicted_chunks)
      ->type_name("N");
  command.add_option("--node", options.node, "Use only this node's rates")->type_name("NAME");
  add_parsed(command, "--gpu", options.gpu,
             "Use only this GPU of each node, counted from 0 in the order of PCI addresses", parse_count,
             "--gpu", 0, max_gpu_position)
      ->type_name("POSITION");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_run(Program& program) {
  auto [command, options] =
      program.add("run", run_survey, "Survey the GPUs of this node, or of every node of an MPI job");
  add_output(command, options, "The HDF5 file to write; by default named after the time");
  add_survey_options(command, options);
  command.add_option("--criteria", options.criteria, "Judge against these criteria too")->type_name("FILE");
  command.add_option("--job", options.job, "The job that this run belongs to; by default Slurm's job id")
      ->type_name("ID");
  command.add_option("--partition", options.partition, "The partition of the nodes; by default Slurm's")
      ->type_name("NAME");
  command.add_option("--node-name", options.node_name, "This node's name; by default Slurm's, or the host's")
      ->type_name("NAME");
  command
      .add_option("--simulate", options.scenario, "Use this scenario's simulated GPUs instead of real ones")
      ->type_name("SCENARIO");
  add_not_empty(command, "--scratch", options.settings.scratch_folder,
                "Also measure copies while the drives behind this folder read a temporary file")
      ->type_name("FOLDER");
  add_not_empty(command, "--beside", options.settings.beside_command,
                "Also measure copies while this shell command runs; the command is stopped afterwards")
      ->type_name("COMMAND");
  add_parsed(command, "--beside-wait", options.settings.beside_wait_seconds,
             "How long the --beside command runs before the copies start; 5 by default", parse_seconds)
      ->type_name("SECONDS");
  command.add_flag("--share-gpu", options.settings.share_gpu,
                   "Let several ranks use one GPU; each rank is then reported as a GPU");
  add_parsed(command, "--timeout", options.settings.timeout_seconds,
             "How long to wait for a GPU or a rank that does not answer; 60 by default", parse_duration,
             "--timeout")
      ->type_name("SECONDS");
  command.add_flag("--dry-run", options.dry_run,
                   "Print the plan, its duration and its pinned memory, and stop");
  command.add_flag("--json", options.json, "With --dry-run, print JSON");
}

void add_show(Program& program) {
  auto [command, options] =
      program.add("show", show_surveys, "Show each partition's rates, and what limits them");
  add_files(command, options.files);
  command
      .add_option("--node", options.nodes,
                  "Show only these nodes, and add each one's GPUs, pairs, PCIe tree and history")
      ->type_name("HOSTLIST");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_simulate(Program& program) {
  auto [command, options] = program.add("simulate", simulate_survey,
                                        "Survey the simulated nodes of a scenario, with no launcher or GPU");
  command.add_option("scenario", options.scenario, "A TOML file of nodes and faults")
      ->type_name("SCENARIO")
      ->required();
  add_output(command, options, "The HDF5 file to write")->required();
  command.add_option("--node", options.nodes, "Only these nodes of the scenario")->type_name("HOSTLIST");
  add_survey_options(command, options);
}

void add_topology(Program& program) {
  auto [command, options] =
      program.add("topology", show_topology, "Show the GPUs, their uplinks, and their near and far memory");
  command
      .add_option_function<std::string>(
          "--input", [&input = options.input](const std::string& file) { input = file; },
          "A file from 'lstopo --of xml', instead of this machine")
      ->type_name("HWLOC_XML");
  command
      .add_option("--simulate", options.scenario, "The first node of this scenario, instead of this machine")
      ->type_name("SCENARIO")
      ->excludes("--input");
  command.add_flag("--json", options.json, "Print JSON instead of a tree");
}

/// Throws InputError for a wrong command line, and so never returns. For `run` it calls `refuse_run` instead,
/// because under a launcher the other ranks must be told.
int refuse_usage(const Program& program, const std::string& cause) {
  if (program.parser.got_subcommand("run")) return refuse_run(cause);
  throw InputError(cause);
}

}  // namespace

int parse_and_run(int argc, char** argv) {
  Program program;
  CLI::App& parser = program.parser;
  parser.set_version_flag("--version", fmt::format("linksurvey {}", program_version()));
  bool wants_man_page = false;
  parser.add_flag("--man", wants_man_page, "Print the manual page, as roff");
  parser.require_subcommand(0, 1);  // At most one command, and --man needs none
  add_baseline(program);
  add_check(program);
  add_compare(program);
  add_export(program);
  add_import(program);
  add_merge(program);
  add_predict(program);
  add_run(program);
  add_show(program);
  add_simulate(program);
  add_job_commands(program);
  add_topology(program);

  try {
    parser.parse(argc, argv);
  } catch (const CLI::Success& help) {
    // CLI11 throws this for --help and --version, and `parser.exit` prints the answer. Under a launcher every
    // rank gets here, and only rank 0 prints.
    return runner::detect_launch().rank == runner::rank_zero ? parser.exit(help) : 0;
  } catch (const CLI::ParseError& error) {
    return refuse_usage(program, fmt::format("{} (see --help)", error.what()));
  } catch (const InputError& error) {
    return refuse_usage(program, error.what());
  }
  if (program.chosen_command) return program.chosen_command();
  if (!wants_man_page) throw InputError("name a command, such as 'run' or 'check' (see --help)");
  fmt::print("{}", man_page(parser));
  return 0;
}

}  // namespace linksurvey::cli
