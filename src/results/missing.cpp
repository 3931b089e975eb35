#include "missing.hpp"

#include <algorithm>

#include "linksurvey/support/text.hpp"

namespace linksurvey::results {
namespace {

/// What the stored settings are sure to have planned.
MetricSet asked_metrics(const NodeResult& facts) {
  const NodeRecord& node = facts.node;
  const std::vector<std::string> names = split(node.tests + "," + node.placements, ",");
  const bool several = std::ranges::count(facts.gpus, GpuState::ready, &GpuRecord::state) > 1;
  return metrics_where([&](const MetricKey& key) {
    if (std::ranges::count(names, name_of(key.test)) == 0 || (key.scope != Scope::solo && !several))
      return false;
    if (key.test == TestKind::soak) return key.scope == Scope::node || facts.gpus.size() == 1;
    // The soak is always near, so with one that placement may stand for nothing else.
    const bool only_for_soak =
        key.placement == Placement::near && node.soak_seconds > 0 && std::ranges::count(names, "far") > 0;
    if (std::ranges::count(names, name_of(key.placement)) == 0 || only_for_soak) return false;
    const ScheduledTest& row = *std::ranges::find_if(test_schedule, [&](const ScheduledTest& one) {
      return one.test == key.test && one.scope == key.scope;
    });
    return row.since <= node.schedule && runs_when_named(row, node.profile) &&
           (key.placement == Placement::near || row.far_from <= std::max(node.profile, Profile::standard));
  });
}

void note_absent(RunMetrics& run, GpuPosition gpu, MetricId id, Reading& reading) {
  if (reading.availability != Availability::not_asked) return;
  reading.availability = Availability::not_measured;
  // A run that ended early is reported as that.
  if (run.facts.node.ending != Ending::finished) return;
  const MetricKey& key = all_metrics()[id];
  Measurement row{gpu,           key.test,      key.variant,     key.scope,
                  key.placement, key.direction, Status::skipped, Cause::unavailable};
  row.reason = "it was asked for, and the file has no row for it";
  note_missing(run, row);
}

}  // namespace

void note_missing(RunMetrics& run, const Measurement& row) {
  for (const Measurement& known : run.missing) {
    if (known.cause == row.cause &&
        (row.cause == Cause::not_applicable ? known.reason == row.reason : known.gpu == row.gpu))
      return;
  }
  run.missing.push_back(row);
}

void note_absent_rows(RunMetrics& run) {
  const MetricSet asked = run.gpus.empty() ? MetricSet() : asked_metrics(run.facts);
  for (MetricId id = 0; id < metric_count; ++id) {
    if (!asked[id]) continue;
    if (spec_of(all_metrics()[id].test).crosses == Crosses::host_memory) {
      for (std::size_t index = 0; index < run.memories.size(); ++index) {
        if (run.facts.numa_nodes[index].memory_bytes > 0)
          note_absent(run, GpuPosition{0}, id, run.memories[index][id]);
      }
      continue;
    }
    for (const GpuRecord& gpu : run.facts.gpus) {
      if (gpu.state == GpuState::ready) note_absent(run, gpu.gpu, id, run.gpus[gpu.gpu].readings[id]);
    }
  }
}

}  // namespace linksurvey::results
