#include <algorithm>

#include "linksurvey/compare/overview.hpp"
#include "linksurvey/support/statistics.hpp"

namespace linksurvey::compare {
namespace {

using Jobs = std::vector<const results::JobRuns*>;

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

/// Fills in the medians of one direction in `beside`, over the GPUs that were measured beside `beside.load`.
void add_direction(const Jobs& jobs, GpuPosition only, Direction direction, BesideRates& beside) {
  // All GPUs copy together beside the command, but only one at a time beside a NIC or drive.
  const Scope scope = beside.load == Variant::command ? Scope::node : Scope::solo;
  const MetricKey key{TestKind::beside, scope, Placement::near, direction, beside.load};
  KnownValues rates;
  KnownValues costs;
  KnownValues load_rates;
  KnownValues load_alone;
  for (const results::JobRuns* job : jobs) {
    for (const GpuPosition gpu : gpus_of(*job, only)) {
      const double rate = rate_in_job(*job, gpu, key);
      rates.add(rate);
      const double without_load = rate_in_job(*job, gpu, {TestKind::copy, scope, Placement::near, direction});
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
  // Both directions share this one value, so the higher of their medians is kept.
  beside.load_alone = std::fmax(beside.load_alone, load_alone.median());
}

/// Says why a run has no rate beside that load. If the run recorded no reason, it gives the likely one. It
/// returns an empty string if the node has no such load.
std::string why_not_measured(const results::RunMetrics& run, GpuPosition only, Variant load) {
  for (const Measurement& row : run.missing) {
    if (row.variant == load && row.cause == Cause::no_load) return row.reason;
  }
  if (load == Variant::command)
    return run.facts.node.beside_command.empty() ? "" : "the run did not get that far";
  const auto has_neighbour = [&](const GpuRecord& gpu) {
    return (only == no_gpu || gpu.gpu == only) && !results::neighbours_of(run.facts, gpu.gpu, load).empty();
  };
  if (std::ranges::none_of(run.facts.gpus, has_neighbour)) return "";
  if (load == Variant::drive) return "it needs --scratch with a folder on those drives";
  return "it needs an RDMA NIC with an active port, and the standard or full profile";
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
