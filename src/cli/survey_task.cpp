#include "survey_task.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linksurvey/check/remeasure.hpp"
#include "linksurvey/measure/plan.hpp"
#include "linksurvey/support/error.hpp"
#include "linksurvey/support/version.hpp"

namespace linksurvey::cli {
namespace {

/// Throws InputError if the settings select no test, or if they need a soak and do not give its length.
void check_something_to_run(const measure::Settings& settings) {
  if (settings.soak_seconds > 0) return;  // The soak is a test to run, and has its length
  if (settings.heat) throw InputError("--heat runs beside the soak: add --soak SECONDS");
  if (std::ranges::count(settings.tests, TestKind::soak) > 0)
    throw InputError("the soak test needs its length: add --soak SECONDS");
  // No test is left if, for example, --placement far is given with tests that use only near memory.
  const bool no_test_is_left = measure::tests_to_run(settings, Placement::near).empty() &&
                               measure::tests_to_run(settings, Placement::far).empty();
  if (no_test_is_left) throw InputError("none of those tests runs with far memory: add near to --placement");
}

}  // namespace

runner::NodeTask survey_task(const SurveyOptions& options) {
  check_something_to_run(options.settings);
  if (options.label.size() >= max_label_bytes)
    throw InputError(fmt::format("--label is over the limit of {} bytes", max_label_bytes - 1));
  runner::NodeTask task{.identity = {.run = runner::new_run_id(), .label = options.label},
                        .settings = options.settings};
  task.identity.linksurvey_version = program_version();
  return task;
}

void enable_remeasuring(runner::NodeTask& task, const std::shared_ptr<const check::Criteria>& criteria) {
  task.standouts = [criteria](const NodeResult& result) {
    return check::rows_that_stand_out(result, criteria.get());
  };
  task.retests = [criteria](const NodeResult& result) {
    return check::rows_to_retest(result, criteria.get());
  };
}

}  // namespace linksurvey::cli
