#pragma once

#include <string>
#include <vector>

namespace linksurvey::cli {

struct SiteOptions {
  std::string task;
  std::string inputs;
  std::string folder;
  std::string nodes;
  std::string exclude;
  std::string partitions;
  std::string merge_partitions;
  std::vector<std::string> sbatch_options;
  std::string launcher;
  std::string plugin;
  int gpus = 0;
  int job_nodes = 1;
  int parallel = 1;
  int timeout_seconds = 0;
  int step_seconds = 0;
  bool again = false;
};
int answer_job_script(const SiteOptions& options);

}  // namespace linksurvey::cli
