#include "settings.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::site {
namespace {

constexpr int largest_number = 999'999'999;

/// The site settings that have no option.
constexpr auto other_variables = std::to_array<std::string_view>(
    {"LINKSURVEY_MODULES", "LINKSURVEY_PMI", "LINKSURVEY_GPUS", "LINKSURVEY_STEP_SECONDS",
     "LINKSURVEY_REPEAT_PAUSE", "LINKSURVEY_RESULTS"});

/// Adds an environment entry, NAME=VALUE, to the options if it is one of the settings and its value is not
/// empty.
void add_variable(std::string_view entry, Options& options) {
  const std::size_t equals = entry.find('=');
  const bool has_value = equals != std::string_view::npos && equals + 1 < entry.size();
  if (!has_value) return;
  const std::string name(entry.substr(0, equals));
  const bool is_ours =
      name.starts_with("LINKSURVEY_") && (has_option(name) || std::ranges::count(other_variables, name) > 0);
  if (is_ours || name.starts_with("SBATCH_")) options.variables[name] = entry.substr(equals + 1);
}

/// Returns the value of an optional setting, which must be at least 1, or 0 if it is not set.
int number_or_zero(const Options& options, const std::string& variable) {
  return options[variable].empty() ? 0 : whole_number(options[variable], variable, 1);
}

}  // namespace

std::string Options::operator[](const std::string& variable) const {
  const auto found = variables.find(variable);
  return found == variables.end() ? "" : found->second;
}

void Options::override_with(const Options& stronger) {
  for (const auto& [name, value] : stronger.variables) variables[name] = value;
  sbatch.insert(sbatch.end(), stronger.sbatch.begin(), stronger.sbatch.end());
  if (!stronger.run.empty()) run = stronger.run;
}

bool has_option(std::string_view variable) {
  return std::ranges::any_of(named_settings,
                             [&](const NamedSetting& setting) { return setting.variable == variable; });
}

Options environment_options() {
  Options options;
  for (char** entry = environ; *entry != nullptr; ++entry) add_variable(*entry, options);
  return options;
}

Options site_options(const Context& context) {
  const std::filesystem::path script = jobscripts_path() / "survey.sbatch";
  // When it is sourced, the script stops after its settings. The settings in this process's environment are
  // removed, since they would replace the script's defaults.
  Command command{.words = {"/bin/bash", "-c", R"(set -a; source "$1"; env -0)", "bash", script}};
  for (const auto& [name, value] : environment_options().variables) command.variables[name] = std::nullopt;
  const Finished finished = run_command(context.processes, context.clock, command);
  if (finished.status != 0)
    throw InputError(fmt::format("cannot read the settings of {}: {}", script.string(), finished.errors));
  Options options;
  for (const std::string& entry : split(finished.output, std::string_view("\0", 1)))
    add_variable(entry, options);
  return options;
}

int whole_number(const std::string& text, std::string_view what, int least) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_all_a_number = error == std::errc() && *end == '\0';
  if (is_all_a_number && number >= least && number <= largest_number) return number;
  throw InputError(
      fmt::format("{} must be a whole number from {} to {}, not '{}'", what, least, largest_number, text));
}

Settings checked_settings(Options options) {
  for (const char* file : {"LINKSURVEY_CRITERIA", "LINKSURVEY_SCENARIO"}) {
    if (!options[file].empty()) options.variables[file] = absolute_path(options[file]);
  }
  const std::string launcher = options["LINKSURVEY_LAUNCHER"];
  if (launcher != "srun" && launcher != "mpirun")
    throw InputError(fmt::format("the launcher must be srun or mpirun, not '{}'", launcher));
  return {
      .options = options,
      .partitions = split(options[partitions_key], ","),
      .reservation = options["SBATCH_RESERVATION"],
      .constraint = options["SBATCH_CONSTRAINT"],
      .launcher = launcher,
      .plugin = options["LINKSURVEY_PMI"],
      .timeout_seconds = whole_number(options["LINKSURVEY_TIMEOUT"], "the timeout", 1),
      .parallel = whole_number(options["LINKSURVEY_PARALLEL"], "the number of parallel job steps", 1),
      .job_nodes = whole_number(options["LINKSURVEY_JOB_NODES"], "the number of nodes in a job", 1),
      .repeat_pause_seconds = whole_number(options["LINKSURVEY_REPEAT_PAUSE"], "LINKSURVEY_REPEAT_PAUSE", 0),
      .unmanaged_gpus = number_or_zero(options, "LINKSURVEY_GPUS"),
      .step_seconds = number_or_zero(options, "LINKSURVEY_STEP_SECONDS")};
}

bool Settings::gives_sbatch(std::initializer_list<std::string_view> names) const {
  return std::ranges::any_of(options.sbatch, [&](std::string_view given) {
    const std::string_view name = given.substr(0, given.find('='));
    return std::ranges::count(names, name) > 0;
  });
}

std::vector<std::string> Settings::run_options() const {
  std::vector<std::string> words{"--profile", options["LINKSURVEY_PROFILE"], "--timeout",
                                 std::to_string(timeout_seconds)};
  if (const std::string criteria = options["LINKSURVEY_CRITERIA"]; !criteria.empty())
    words.insert(words.end(), {"--criteria", criteria});
  words.insert(words.end(), options.run.begin(), options.run.end());
  return words;
}

BatchJob Settings::new_job(const std::filesystem::path& folder) const {
  BatchJob job{.arguments = {"--export=ALL"}};
  // The job must get exactly these settings. So first remove every setting that it would inherit from this
  // process's environment, and then set those of `options`.
  for (const auto& [name, value] : environment_options().variables) job.variables[name] = std::nullopt;
  for (const auto& [name, value] : options.variables) {
    if (!value.empty() && name != partitions_key) job.variables[name] = value;
  }
  job.variables["LINKSURVEY"] = program_path();
  job.variables["LINKSURVEY_JOBSCRIPTS"] = jobscripts_path();
  job.variables["LINKSURVEY_RESULTS"] = folder;
  // The merge job must not inherit the constraint. The survey jobs get it as an option.
  if (job.variables.contains("SBATCH_CONSTRAINT")) job.variables["SBATCH_CONSTRAINT"] = std::nullopt;
  for (const auto& [variable, option] : {std::pair("SBATCH_ACCOUNT", "--account="),
                                         {"SBATCH_QOS", "--qos="},
                                         {"SBATCH_RESERVATION", "--reservation="}}) {
    if (!options[variable].empty()) job.arguments.push_back(option + options[variable]);
  }
  return job;
}

std::filesystem::path program_path() {
  const std::string named = environment("LINKSURVEY");
  if (named.empty()) return std::filesystem::read_symlink("/proc/self/exe");
  const std::filesystem::path found =
      named.find('/') == std::string::npos ? find_program(named) : absolute_path(named);
  if (access(found.c_str(), X_OK) != 0)
    throw InputError(fmt::format("cannot find the program {}: set LINKSURVEY to its path", named));
  return found;
}

std::filesystem::path jobscripts_path() {
  const std::filesystem::path beside = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  for (const std::filesystem::path& folder :
       {std::filesystem::path(environment("LINKSURVEY_JOBSCRIPTS")),
        beside / "../share/linksurvey/jobscripts", beside / "../jobscripts"}) {
    if (!folder.empty() && exists(folder / "survey.sbatch")) return absolute_path(folder);
  }
  throw InputError("cannot find survey.sbatch: set LINKSURVEY_JOBSCRIPTS to its folder");
}

std::filesystem::path find_program(const std::string& name, const std::filesystem::path& also) {
  std::vector<std::string> folders = split(environment("PATH"), ":");
  if (!also.empty()) folders.push_back(also);
  for (const std::string& folder : folders) {
    std::filesystem::path candidate = absolute_path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return {};
}

std::filesystem::path absolute_path(const std::filesystem::path& path) {
  const std::filesystem::path normal = std::filesystem::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

}  // namespace linksurvey::site
