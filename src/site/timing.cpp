#include "timing.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "linksurvey/support/error.hpp"
#include "linksurvey/support/staged_file.hpp"
#include "scratch_folder.hpp"

namespace linksurvey::site {
namespace {

/// The time to start the launcher, to initialise the driver and to write the file.
constexpr std::int64_t start_and_end_seconds = 60;
/// `run` waits this many timeouts for MPI to start.
constexpr int timeouts_of_mpi_start = 2;
/// For the merge, the verdict and the report of one job.
constexpr std::int64_t concluding_minutes = 5;
/// The warning comes this long before the time limit, or a sixth of the limit before it if that is less.
constexpr std::int64_t longest_warning_seconds = 90;
/// Slurm looks at time limits this often, and so may send the warning this much early.
constexpr std::int64_t limit_check_seconds = 30;

}  // namespace

std::int64_t Timing::healthy_seconds() const {
  return 2 * static_cast<std::int64_t>(std::ceil(planned_seconds)) + start_and_end_seconds;
}

std::int64_t Timing::step_seconds(int gpus) const {
  if (fixed_step_seconds > 0) return fixed_step_seconds;
  return healthy_seconds() + std::int64_t{gpus + timeouts_of_mpi_start} * timeout_seconds;
}

std::int64_t Timing::job_minutes(int gpus, std::int64_t nodes) const {
  // A job makes two passes over its nodes: the survey and the repeat. A pass without MPI takes `parallel`
  // nodes at a time, so 130 nodes, 64 at a time, need a first batch and two further ones. The first batch
  // gets a full step limit, and each further batch gets the healthy time.
  const std::int64_t further_batches = (nodes - 1) / parallel;
  const std::int64_t pass_seconds = step_seconds(gpus) + further_batches * healthy_seconds();
  const std::int64_t seconds = 2 * pass_seconds;
  const std::int64_t minutes_rounded_up = (seconds + 59) / 60;
  return minutes_rounded_up + concluding_minutes;
}

std::int64_t Timing::least_job_minutes() const {
  std::int64_t minutes = 1;
  while (60 * minutes < planned_seconds + warning_seconds(minutes) + limit_check_seconds) ++minutes;
  return minutes;
}

std::int64_t warning_seconds(std::int64_t job_minutes) {
  return std::min(longest_warning_seconds, job_minutes * 60 / 6);
}

Timing plan_timing(const Context& context, const Settings& settings, int gpus) {
  const std::string scenario = settings.options["LINKSURVEY_SCENARIO"];
  if (!scenario.empty() && access(scenario.c_str(), R_OK) != 0)
    throw InputError(fmt::format("cannot read the scenario {}: name it with --simulate", scenario));

  const ScratchFolder scratch;
  const std::filesystem::path node = scratch.path() / "plan.toml";
  // The simulated node has two sockets, so that the plan includes the tests with far memory.
  write_text_file(node, fmt::format("[[nodes]]\nnames = \"plan\"\ngpus = {}\nsockets = 2\n", gpus),
                  /*replace=*/false);
  Command command{.words = {program_path(), "run", "--dry-run", "--json", "--simulate", node},
                  .variables = {{"CUDA_VISIBLE_DEVICES", std::nullopt}},
                  .ignores_interrupt = true};
  std::ranges::copy(settings.run_options(), std::back_inserter(command.words));
  const Finished finished = run_command(context.processes, context.clock, command);

  const auto plan = nlohmann::json::parse(finished.output, nullptr, /*allow_exceptions=*/false);
  if (finished.status != 0 || !plan.contains("seconds")) {
    // The program's own error, such as a wrong option, is passed on without its prefix.
    constexpr std::string_view prefix = "linksurvey: ";
    const std::string_view said = trimmed(finished.errors);
    throw InputError(said.starts_with(prefix) ? std::string(said.substr(prefix.size()))
                                              : fmt::format("cannot plan the survey: {}", said));
  }
  return {.planned_seconds = plan["seconds"],
          .timeout_seconds = settings.timeout_seconds,
          .parallel = settings.parallel,
          .fixed_step_seconds = settings.step_seconds};
}

}  // namespace linksurvey::site
