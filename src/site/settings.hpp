#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/site/context.hpp"
#include "linksurvey/site/options.hpp"

namespace linksurvey::site {

/// The validated settings of a submission or a job, combined from all sources.
struct Settings {
  Options options;  ///< The source of the other members

  std::vector<std::string> partitions;
  std::string reservation;
  std::string constraint;
  std::string launcher;
  std::string plugin;  ///< srun's --mpi, or empty for the one that suits the MPI library
  int timeout_seconds = 0;
  int parallel = 0;   ///< How many nodes may run a job step of their own at the same time
  int job_nodes = 0;  ///< The largest number of nodes in one job
  int repeat_pause_seconds = 0;
  int unmanaged_gpus = 0;  ///< GPUs per node if Slurm does not manage GPUs, and otherwise 0
  int step_seconds = 0;    ///< The site's time limit for a job step, or 0

  /// Whether the user gave sbatch one of these options.
  bool gives_sbatch(std::initializer_list<std::string_view> names) const;
  /// The options that follow `linksurvey run`, without the scenario.
  std::vector<std::string> run_options() const;
  /// Returns a job with only what all jobs of the folder have in common: the account, QOS and reservation as
  /// sbatch options, and the settings as environment variables. The caller adds the resources and the script.
  BatchJob new_job(const std::filesystem::path& folder) const;
};

/// Validates the options and turns them into settings. The paths of the criteria and the scenario become
/// absolute. Throws InputError for a value that cannot be used.
Settings checked_settings(Options options);

/// Parses a whole number that is at least `least`. Throws InputError, with `what` as the name of the setting.
int whole_number(const std::string& text, std::string_view what, int least);

/// Returns the program that jobs run: the one that LINKSURVEY names, or else this one. Throws InputError if
/// the named one cannot be run.
std::filesystem::path program_path();

/// Returns the folder of survey.sbatch and merge.sbatch. It looks in LINKSURVEY_JOBSCRIPTS, then in this
/// program's installation, and then in its checkout. Throws InputError if none has survey.sbatch.
std::filesystem::path jobscripts_path();

/// Returns the site's settings at the top of survey.sbatch, which it gets by running that part in Bash.
Options site_options(const Context& context);

/// Looks in each folder of PATH, and then in `also`. Returns an empty path if the program is in none.
std::filesystem::path find_program(const std::string& name, const std::filesystem::path& also = {});

/// An absolute path without "..", "." or a trailing slash. Symbolic links are kept, because the link may be
/// the only name of a shared folder that the nodes know.
std::filesystem::path absolute_path(const std::filesystem::path& path);

}  // namespace linksurvey::site
