#pragma once

#include <filesystem>
#include <string>

#include "linksurvey/site/context.hpp"
#include "linksurvey/site/options.hpp"

// The commands behind the job scripts. Each function returns an exit status, or throws InputError.

namespace linksurvey::site {

/// The exit status after Ctrl-C, as a shell gives it.
inline constexpr int exit_interrupted = 130;

struct SubmitRequest {
  Options given;      ///< The settings from the command line
  std::string nodes;  ///< `nodes` and `exclude` are each a host list or @FILE
  std::string exclude;
  std::string folder;  ///< If empty, the folder is named after the current time
  bool again = false;
  bool dry_run = false;
  bool wait = false;
};

/// linksurvey-submit: submits jobs, waits for them, or both.
int submit(const Context& context, const SubmitRequest& request);

/// merge.sbatch as a job: submits the nodes that need another job, and leaves the verdict to a later merge
/// job. If no node needs a job, or no later merge job could be queued, it writes the verdict itself. It
/// returns the exit status of that verdict, or 0 if it wrote none.
int follow_up_folder(const Context& context, const std::filesystem::path& path);

/// merge.sbatch run by hand: merges and judges the results that the folder has now. If `nodes` is not empty,
/// only those nodes count for the printed verdict and the exit status.
int merge_by_hand(const Context& context, const std::filesystem::path& path, const std::string& nodes);

/// survey.sbatch: surveys the nodes of the job that this process runs in.
int run_survey_job(const Context& context, const Options& given);

}  // namespace linksurvey::site
