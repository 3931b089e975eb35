#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "linksurvey/site/commands.hpp"
#include "linksurvey/site/health.hpp"

namespace linksurvey::cli {

struct SubmitOptions {
  site::SubmitRequest request;
  std::string again_folder;
  std::string time_limit;
  std::vector<std::string> unknown;  ///< Unknown options, which are passed to sbatch

  // The modes in which the batch scripts call the program. Help does not list them.
  bool in_job = false;
  std::string follow_up_folder;
  std::string merge_folder;
  std::string merge_nodes;
};
/// `linksurvey submit`: submits the survey jobs. The batch scripts call it too, with a hidden option, to
/// survey a job's nodes (`in_job`), to submit further jobs (`follow_up_folder`) or to merge (`merge_folder`).
int submit_jobs(const SubmitOptions& options);

struct HealthOptions : site::HealthOptions {
  bool examine = false;  ///< Set in the child process that does the work. Help does not list it
};
/// `linksurvey health`: checks this node. The program starts itself again with --examine, as the examiner.
/// That child does everything that can hang, while this process waits for it and prints the result.
int check_health(const HealthOptions& options);

/// Returns a context with the real Slurm, processes, clock and standard streams. Each diagnostic starts with
/// `name`, unless that is empty.
site::Context system_context(std::string_view name);

}  // namespace linksurvey::cli
