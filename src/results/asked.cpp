#include "asked.hpp"

#include <algorithm>

#include "linksurvey/support/text.hpp"

namespace linksurvey::results {

MetricSet asked_metrics(const NodeRecord& node) {
  const std::vector<std::string> names = split(node.tests + "," + node.placements, ",");
  const auto is_named = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  // A soak always adds "near" to the stored placements. So if a run has a soak and "far", the user may have
  // asked for far memory only, and the other tests are not required with near memory.
  const bool near_may_be_only_for_soak = node.soak_seconds > 0 && is_named("far");
  return metrics_where([&](const MetricKey& key) {
    // This returns whether the run should have the metric `key`.
    if (!is_named(name_of(key.test))) return false;
    if (key.test == TestKind::soak) return true;  // It is not in the schedule, and always uses near memory.
    // Which `beside` tests run depends on the node's NICs and drives, so the settings cannot tell.
    if (key.test == TestKind::beside) return false;
    if (!is_named(name_of(key.placement))) return false;
    const ScheduledTest& row = *std::ranges::find_if(test_schedule, [&](const ScheduledTest& one) {
      return one.test == key.test && one.scope == key.scope;
    });
    // A run is not expected to have a test that was added to the schedule after the run was made.
    if (row.since > node.schedule) return false;
    if (!runs_when_named(row, node.profile)) return false;  // This scope needs a larger profile.
    if (key.placement == Placement::near) return !near_may_be_only_for_soak;
    // Only keys for far memory are left. Profiles are ordered quick < standard < full, and a quick run that
    // names far memory measures it in the same tests as a standard run.
    const Profile profile_for_far = std::max(node.profile, Profile::standard);
    return row.far_from <= profile_for_far;
  });
}

}  // namespace linksurvey::results
