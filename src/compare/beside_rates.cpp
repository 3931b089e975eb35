#include <fmt/ranges.h>

#include <algorithm>

#include "linksurvey/compare/overview.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::compare {
namespace {

using Jobs = std::vector<const results::JobRuns*>;

constexpr std::string_view gpu_not_tested = "the GPU failed or could not be tested";

/// Collects the values that are known, and gives their median.
class KnownValues {
 public:
  void add(double value) {
    if (!std::isnan(value)) values_.push_back(value);
  }
  /// Returns NaN if no value was known.
  double median() const { return support::median(values_); }

 private:
  std::vector<double> values_;
};

/// Returns the GPU `only`, or all GPUs of the job if `only` is `no_gpu`.
GpuList gpus_of(const results::JobRuns& job, GpuPosition only) {
  if (only != no_gpu) return {only};
  const auto gpu_count = [](const results::RunMetrics* run) { return run->gpus.size(); };
  const results::RunMetrics* run_with_most_gpus = std::ranges::max(job, {}, gpu_count);
  GpuList all;
  for (const GpuRecord& gpu : run_with_most_gpus->facts.gpus) all.push_back(gpu.gpu);
  return all;
}

/// Returns the key of a GPU's copies in that direction beside that load.
MetricKey beside_key(Variant load, Direction direction) {
  // All GPUs copy together beside the command, but only one at a time beside a NIC or drive.
  const Scope scope = load == Variant::command ? Scope::node : Scope::solo;
  return {TestKind::beside, scope, Placement::near, direction, load};
}

/// Fills in the medians of one direction in `beside`, over the GPUs that were measured beside `beside.load`.
void add_direction(const Jobs& jobs, GpuPosition only, Direction direction, BesideRates& beside) {
  const MetricKey key = beside_key(beside.load, direction);
  KnownValues rates;
  KnownValues costs;
  KnownValues load_rates;
  KnownValues load_alone;
  for (const results::JobRuns* job : jobs) {
    for (const GpuPosition gpu : gpus_of(*job, only)) {
      const double rate = rate_in_job(*job, gpu, key);
      rates.add(rate);
      const double without_load =
          rate_in_job(*job, gpu, {TestKind::copy, key.scope, Placement::near, direction});
      costs.add(1 - rate / without_load);
      for (const results::RunMetrics* run : *job) {
        const results::NeighbourReading* load = results::neighbour_reading(*run, gpu, metric_id(key));
        if (load == nullptr) continue;
        load_rates.add(load->beside);
        load_alone.add(load->alone);
      }
    }
  }
  beside.rates[direction] = rates.median();
  beside.cost[direction] = costs.median();
  beside.load_rates[direction] = load_rates.median();
  // `load_alone` has no direction. Over the calls for both directions, it keeps the higher median.
  beside.load_alone = std::fmax(beside.load_alone, load_alone.median());
}

/// Whether the run meant to measure this GPU beside that load, whatever came of it.
bool was_planned(const results::RunMetrics& run, GpuPosition gpu, Variant load) {
  // The uploads are measured first, so a run that reached this test has a row for them.
  const results::Availability availability =
      run.gpus[gpu].readings[metric_id(beside_key(load, Direction::h2d))].availability;
  return availability != results::Availability::not_asked &&
         availability != results::Availability::cannot_apply;
}

/// Says why a planned measurement of this GPU beside that load gave no rate.
std::string why_measurement_failed(const results::RunMetrics& run, const GpuRecord& gpu, Variant load) {
  if (gpu.state != GpuState::ready) return std::string(gpu_not_tested);
  if (gpu.was_disturbed()) return "another process or a setting disturbed the GPU";
  // Return the reason in this GPU's own row. If the loads of several GPUs failed for one reason, `missing`
  // has only the row of the first. So without an own row, list the other GPUs' reasons as possible ones.
  std::vector<std::string_view> possible_reasons;
  for (const Measurement& row : run.missing) {
    if (row.variant != load) continue;
    if (row.gpu == gpu.gpu) return row.reason;
    if (row.cause == Cause::no_load) possible_reasons.emplace_back(row.reason);
  }
  if (possible_reasons.empty()) return "the test ran, but gave no rate";
  return fmt::format("{}", fmt::join(possible_reasons, ", or "));
}

/// Says why a run has no rate beside that load. It looks at the GPU `only`, or at all GPUs if `only` is
/// `no_gpu`. If the run recorded no reason, it gives the likely one. It returns an empty string if there was
/// nothing to measure: those GPUs have no such neighbour, or no command was given.
std::string why_not_measured(const results::RunMetrics& run, GpuPosition only, Variant load) {
  const auto is_wanted = [&](GpuPosition gpu) { return only == no_gpu || gpu == only; };
  for (const Measurement& row : run.missing) {
    if (row.variant == load && row.cause == Cause::no_load && is_wanted(row.gpu)) return row.reason;
  }
  std::vector<GpuState> states_of_gpus_with_load;
  for (const GpuRecord& gpu : run.facts.gpus) {
    if (!is_wanted(gpu.gpu)) continue;
    if (was_planned(run, gpu.gpu, load)) return why_measurement_failed(run, gpu, load);
    const bool has_load = load == Variant::command
                              ? !run.facts.node.beside_command.empty()
                              : !results::neighbours_of(run.facts, gpu.gpu, load).empty();
    if (has_load) states_of_gpus_with_load.push_back(gpu.state);
  }
  if (states_of_gpus_with_load.empty()) return "";
  // The load exists, but the run never tried to measure it. What follows guesses why.
  if (std::ranges::count(states_of_gpus_with_load, GpuState::ready) == 0) return std::string(gpu_not_tested);
  // A command that was given needs nothing else, so it is missed only if the run stops before it.
  const bool stopped_early = load == Variant::command || run.facts.node.ending != Ending::finished;
  if (stopped_early) return "the run did not get that far";
  if (load == Variant::drive)
    return "it needs the `beside` test, and --scratch with a folder on those drives";
  return "it needs the `beside` test, and an RDMA NIC with an active port";
}

}  // namespace

std::vector<BesideRates> beside_rates(const Jobs& jobs, GpuPosition only) {
  std::vector<BesideRates> all;
  for (const Variant load : spec_of(TestKind::beside).variants()) {
    BesideRates& beside = all.emplace_back(BesideRates{load});
    for (const Direction direction : copy_directions) add_direction(jobs, only, direction, beside);
    if (beside.rates.h2d > 0 || beside.rates.d2h > 0) {
      beside.state = BesideState::measured;
      continue;
    }
    for (const results::JobRuns* job : jobs) {
      if (beside.reason.empty()) beside.reason = why_not_measured(*job->front(), only, load);
    }
    if (!beside.reason.empty()) beside.state = BesideState::not_measured;
  }
  return all;
}

}  // namespace linksurvey::compare
