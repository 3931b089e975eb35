#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace linksurvey::site {

/// The settings from one source: the top of survey.sbatch, the environment, a results folder or the command
/// line. They have not been validated.
struct Options {
  std::map<std::string, std::string> variables;  ///< Keyed by variable name, also for options
  std::vector<std::string> sbatch;               ///< For the survey jobs, each as --NAME or --NAME=VALUE
  std::vector<std::string> run;                  ///< For `linksurvey run`

  /// Empty if the variable is not set.
  std::string operator[](const std::string& variable) const;
  /// Takes over each variable of `stronger`, and appends its sbatch options. If `stronger` has any options
  /// for `run`, they replace that whole list.
  void override_with(const Options& stronger);
};

/// A setting that has both an option and a variable.
struct NamedSetting {
  const char* variable;
  const char* option;
  const char* short_option;
  const char* value;
  const char* help;
};

/// The key of --partition in `Options::variables`. It has no environment variable.
inline constexpr const char* partitions_key = "partitions";

inline constexpr auto named_settings = std::to_array<NamedSetting>({
    {partitions_key, "--partition", "-p", "LIST", "Survey these partitions"},
    {"SBATCH_CONSTRAINT", "--constraint", "-C", "LIST", "Survey only nodes with these features"},
    {"SBATCH_RESERVATION", "--reservation", "", "NAME",
     "Run all jobs in this reservation, and survey only its nodes"},
    {"SBATCH_ACCOUNT", "--account", "-A", "NAME", "The account of every job"},
    {"SBATCH_QOS", "--qos", "-q", "NAME", "The QOS of every job"},
    {"LINKSURVEY_PROFILE", "--profile", "", "NAME", "Which tests to run: quick, standard or full"},
    {"LINKSURVEY_CRITERIA", "--criteria", "", "FILE",
     "Judge against these criteria; the folder keeps a copy"},
    {"LINKSURVEY_LAUNCHER", "--launcher", "", "NAME", "Which program starts the ranks: srun or mpirun"},
    {"LINKSURVEY_TIMEOUT", "--timeout", "", "SECONDS", "How long to wait for a GPU that does not answer"},
    {"LINKSURVEY_JOB_NODES", "--job-nodes", "", "COUNT", "The largest number of nodes in one job"},
    {"LINKSURVEY_PARALLEL", "--parallel", "", "COUNT",
     "How many nodes a job surveys at a time when each has its own step, as in a repeat or without MPI"},
    {"LINKSURVEY_SCENARIO", "--simulate", "", "SCENARIO", "Rehearse on simulated GPUs"},
    {"LINKSURVEY_MERGE_PARTITION", "--merge-partition", "", "LIST",
     "Where the merge job runs; by default in any surveyed partition"},
});

/// Whether the variable is one of `named_settings`.
bool has_option(std::string_view variable);

/// Returns the LINKSURVEY_ and SBATCH_ settings in the environment of this process. An empty variable counts
/// as not set.
Options environment_options();

}  // namespace linksurvey::site
