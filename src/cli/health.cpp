#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "job_commands.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::cli {
namespace {

/// The id of a process's parent, or 0 if it cannot be read.
int parent_of(int process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return std::stoi(line.substr(line.find(':') + 1));
  }
  return 0;
}

/// Extends PATH, because Slurm runs an epilog without one. The usual folders go at the end. If an ancestor of
/// this process is slurmd or slurmstepd, Slurm's bin folder goes in front: /opt/slurm/sbin/slurmd gives
/// /opt/slurm/bin.
void extend_path_variable() {
  std::string path = environment("PATH");
  path += (path.empty() ? "" : ":") + std::string("/usr/local/bin:/usr/bin:/bin");
  for (int process = getppid(); process > 1; process = parent_of(process)) {
    std::error_code unreadable;
    const std::filesystem::path program =
        std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), unreadable);
    const std::string name = program.filename();
    if (name.starts_with("slurmd") || name.starts_with("slurmstepd")) {
      path = fmt::format("{}/bin:{}", program.parent_path().parent_path().string(), path);
      break;
    }
  }
  setenv("PATH", path.c_str(), /*replace=*/1);
}

/// Returns the command that starts this program again as the examiner, with the same options. The examiner
/// is the child process that does everything that can hang.
std::vector<std::string> examiner_command(const site::HealthOptions& options) {
  std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe"), "health", "--examine",
                                 fmt::format("--seconds-spent={}", options.seconds_spent)};
  for (const auto& [name, value] : {std::pair("--criteria", options.criteria),
                                    {"--simulate", options.scenario},
                                    {"--state", options.state},
                                    {"--prometheus", options.metrics},
                                    {"--timeout", options.timeout},
                                    {"--deadline", options.deadline},
                                    {"--mistake", options.mistake}}) {
    if (!value.empty()) words.push_back(fmt::format("{}={}", name, value));
  }
  return words;
}

}  // namespace

int check_health(const HealthOptions& options) {
  if (options.examine) {
    site::examine_node(system_context(/*name=*/""), options);
    return 0;
  }
  site::HealthOptions chosen = options;
  if (chosen.criteria.empty()) chosen.criteria = environment("LINKSURVEY_CRITERIA");
  if (chosen.scenario.empty()) chosen.scenario = environment("LINKSURVEY_SCENARIO");
  extend_path_variable();
  return site::check_health(system_context("linksurvey-health"), chosen, examiner_command(chosen));
}

}  // namespace linksurvey::cli
