#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "console.hpp"
#include "job_commands.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/text.hpp"

namespace linksurvey::cli {
namespace {

/// Whether this environment variable must be removed before jobs are submitted. `inside_job` says whether
/// this process runs in a Slurm job.
bool misleads_new_jobs(const std::string& name, bool inside_job) {
  const bool changes_slurm_commands =
      name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") || name == "SLURM_TOPO_LEN";
  const bool is_meant_for_one_job =
      name == "LINKSURVEY_JOB" || name == "LINKSURVEY_SUSPECTS" || name == "LINKSURVEY_MERGE_OPTIONS";
  if (changes_slurm_commands || is_meant_for_one_job) return true;
  // Inside a job, the SLURM_ variables describe that job. Only those that are needed to reach Slurm are kept.
  const bool finds_the_controller = name.starts_with("SLURM_CONF") || name == "SLURM_JWT";
  return inside_job && name.starts_with("SLURM_") && !finds_the_controller;
}

/// Unsets each environment variable that would mislead Slurm's commands or new jobs.
void clean_environment() {
  const bool inside_job = !environment("SLURM_JOB_ID").empty();
  // The names are copied first, because unsetenv changes `environ`. Each entry is NAME=VALUE.
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry)
    names.emplace_back(*entry, std::strcspn(*entry, "="));
  for (const std::string& name : names) {
    if (misleads_new_jobs(name, inside_job)) unsetenv(name.c_str());
  }
}

[[noreturn]] void refuse_word(const std::string& word) {
  throw InputError(
      fmt::format("cannot use '{}': write sbatch's options as --OPTION=VALUE (see --help)", word));
}

bool is_same_folder(const std::filesystem::path& first, const std::filesystem::path& second) {
  std::error_code ignored;  // A folder that does not exist is only the same if it has the same name.
  return first == second || std::filesystem::equivalent(first, second, ignored);
}

/// Returns the request, completed from the other options. --again sets its folder. --time and the unknown
/// options become options for sbatch. Throws InputError if -o and --again name different folders, or for an
/// unknown word that is not a long option.
site::SubmitRequest request_of(const SubmitOptions& options) {
  site::SubmitRequest request = options.request;
  if (!options.again_folder.empty()) {
    if (!request.folder.empty() && !is_same_folder(request.folder, options.again_folder)) {
      throw InputError(fmt::format("cannot use -o {}: --again adds its results to {}", request.folder,
                                   options.again_folder));
    }
    request.folder = options.again_folder;
    request.again = true;
  }
  for (const std::string& word : options.unknown) {
    if (!word.starts_with("--")) refuse_word(word);
    if (word != "--") request.given.sbatch.push_back(word);
  }
  // Refuse a stray word, such as the 5 in "--nice 5". The parser takes such a word for the first argument of
  // `run`, but the real arguments of `run` always start with an option.
  if (!request.given.run.empty() && !request.given.run.front().starts_with('-'))
    refuse_word(request.given.run.front());
  if (!options.time_limit.empty()) request.given.sbatch.push_back("--time=" + options.time_limit);
  return request;
}

}  // namespace

site::Context system_context(std::string_view name) {
  static const std::unique_ptr<site::Slurm> slurm =
      slurm_by_commands(site::system_processes(), site::system_clock());
  return {
      .slurm = *slurm,
      .processes = site::system_processes(),
      .clock = site::system_clock(),
      .stop_requested = runner::stop_requested,
      .say = [prefix = name.empty() ? "" : fmt::format("{}: ", name)](
                 std::string_view line) { std::fputs((prefix + printable(line) + "\n").c_str(), stderr); },
      .print =
          [](std::string_view text) {
            std::fwrite(text.data(), 1, text.size(), stdout);
            std::fflush(stdout);
          },
      .print_verdict =
          [](std::string_view text) {
            print_findings(std::string(text));
            std::fflush(stdout);
          }};
}

int submit_jobs(const SubmitOptions& options) {
  ignore_closed_pipes();
  const site::Context context = system_context("linksurvey");
  if (options.in_job) {
    runner::catch_stop_signals();
    return site::run_survey_job(context, options.request.given);
  }
  clean_environment();
  // The two merge modes do not catch signals, so that scancel ends a merge job before it can queue the next
  // one.
  if (!options.follow_up_folder.empty()) return site::follow_up_folder(context, options.follow_up_folder);
  const site::SubmitRequest request = request_of(options);
  if (!options.merge_folder.empty()) {
    if (!request.given.sbatch.empty() || !request.given.variables.empty())
      throw InputError("merge.sbatch takes only a folder and --node (see its --help)");
    return site::merge_by_hand(context, options.merge_folder, options.merge_nodes);
  }
  // The hidden --node is only for a merge. Here the user probably meant -w.
  if (!options.merge_nodes.empty()) throw InputError("name the nodes with -w (see --help)");
  runner::catch_stop_signals();
  return site::submit(context, request);
}

}  // namespace linksurvey::cli
