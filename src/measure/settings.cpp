#include "linksurvey/measure/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "linksurvey/measure/plan.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::measure {
namespace {

template <class Enum>
std::string joined_names(const std::set<Enum>& values) {
  std::vector<std::string_view> names;
  names.reserve(values.size());
  for (const Enum value : values) names.push_back(name_of(value));
  return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace

bool is_brief(const Settings& settings) {
  return settings.profile == Profile::quick && std::ranges::all_of(settings.tests, [](TestKind test) {
           return test == TestKind::copy || test == TestKind::duplex;
         });
}

int work_queues(const Settings& settings) {
  // Duplex copies need two streams. The kernel of --heat needs one more, and no test needs more than four.
  const bool only_copies = is_brief(settings) && !settings.heat;
  return only_copies ? 2 : 4;
}

double window_seconds(const Settings& settings) { return is_brief(settings) ? 0.02 : 0.032; }

std::uint64_t buffer_bytes(const Settings& settings) {
  // 512 MiB is more than the largest L3 cache, so the copies really use host memory. The quick profile pins
  // half as much, to start sooner. With only 64 MiB, the cache would raise its rates by 2%.
  return is_brief(settings) ? 256 * mib : 512 * mib;
}

std::uint64_t pinned_bytes(std::uint64_t buffer_bytes) {
  // There is one buffer for each direction, and 2 MiB more so that each round can read from a new offset.
  return 2 * buffer_bytes + 2 * mib;
}

void record_settings(const Settings& settings, NodeResult& result) {
  // `beside` is recorded as a test only if something can make a load, or if the user asked for it.
  const bool runs_beside = std::ranges::any_of(result.neighbours, &Neighbour::loadable) ||
                           !settings.beside_command.empty() || !settings.scratch_folder.empty() ||
                           std::ranges::count(settings.tests, TestKind::beside) > 0;
  std::set<TestKind> tests;
  std::set<Placement> placements;
  for (const Placement placement : {Placement::near, Placement::far}) {
    for (const ScheduledTest& row : tests_to_run(settings, placement)) {
      if (row.test == TestKind::beside && !runs_beside) continue;
      tests.insert(row.test);
      placements.insert(placement);
    }
  }
  if (settings.soak_seconds > 0) {
    tests.insert(TestKind::soak);
    placements.insert(Placement::near);
  }
  NodeRecord& node = result.node;
  node.profile = settings.profile;
  node.tests = joined_names(tests);
  node.placements = joined_names(placements);
  node.buffer_bytes = buffer_bytes(settings);
  node.window_seconds = window_seconds(settings);
  node.soak_seconds = settings.soak_seconds;
  node.heat = settings.heat;
  node.beside_command = settings.beside_command;
  node.schedule = schedule_revision;
  node.share_gpu = settings.share_gpu;
  node.dram_peak_bytes_per_second = settings.dram_peak_bytes_per_second;
}

}  // namespace linksurvey::measure
