#pragma once

#include <filesystem>
#include <string>

#include "linksurvey/site/context.hpp"
#include "linksurvey/site/options.hpp"

// What the job scripts do. Each function returns an exit status, or throws InputError.

namespace linksurvey::site {

/// The exit status after Ctrl-C, as a shell gives it.
inline constexpr int exit_interrupted = 130;

struct SubmitRequest {
  Options given;      ///< On the command line
  std::string nodes;  ///< A host list or @FILE, as is the next
  std::string exclude;
  std::string folder;  ///< Empty for one that is named after the time
  bool again = false;
  bool dry_run = false;
  bool wait = false;
};

/// linksurvey-submit: submits jobs, waits for them, or both.
int submit(const Context& context, const SubmitRequest& request);

/// merge.sbatch as a job: submits what is still to do, or else concludes the folder.
int follow_up_folder(const Context& context, const std::filesystem::path& path);

/// merge.sbatch by hand: concludes the folder as it is now. If `nodes` is not empty, the printed verdict and
/// the exit status are for those nodes alone.
int merge_by_hand(const Context& context, const std::filesystem::path& path, const std::string& nodes);

/// survey.sbatch: surveys the nodes of the job that this process runs in.
int run_survey_job(const Context& context, const Options& given);

}  // namespace linksurvey::site
