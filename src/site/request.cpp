#include "linksurvey/site/request.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "linksurvey/support/error.hpp"

namespace linksurvey::site {
namespace {

/// For the launcher, a cold driver and the writing of the file.
constexpr std::int64_t start_and_end_seconds = 60;
/// `run` allows MPI's start two timeouts.
constexpr int timeouts_of_mpi_start = 2;
/// For the merge, the verdict and the report of one job.
constexpr std::int64_t concluding_minutes = 5;

}  // namespace

std::int64_t Timing::healthy_seconds() const {
  return 2 * static_cast<std::int64_t>(std::ceil(planned_seconds)) + start_and_end_seconds;
}

std::int64_t Timing::step_seconds(int gpus) const {
  if (fixed_step_seconds > 0) return fixed_step_seconds;
  return healthy_seconds() + std::int64_t{gpus + timeouts_of_mpi_start} * timeout_seconds;
}

std::int64_t Timing::job_minutes(int gpus, std::int64_t nodes) const {
  const std::int64_t further_batches = (nodes - 1) / parallel;
  return (2 * step_seconds(gpus) + further_batches * healthy_seconds() + 59) / 60 + concluding_minutes;
}

double parse_planned_seconds(std::string_view json) {
  const auto plan = nlohmann::json::parse(json, nullptr, false);
  if (!plan.contains("seconds") || !plan["seconds"].is_number())
    throw InputError("the plan is not the output of 'run --dry-run --json'");
  return plan["seconds"];
}

std::string Request::option(std::string_view name) const {
  const std::string prefix = "--" + std::string(name) + "=";
  std::string value;
  for (const std::string& given : sbatch_options) {
    if (given.starts_with(prefix)) value = given.substr(prefix.size());
  }
  return value;
}

}  // namespace linksurvey::site
