#include "linksurvey/predict/predict.hpp"

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::predict {
namespace {

/// The rate, or NaN if it was not measured or the GPU was disturbed.
double rate_of(const results::GpuMetrics& gpu, const MetricKey& key, Direction direction) {
  const results::Reading& reading = gpu.readings[metric_id(key)];
  return reading.availability == results::Availability::measured ? reading.own_rate(direction)
                                                                 : unknown_quantity;
}

/// Collects one GPU's copy and duplex rates from one run. A rate is NaN if it was not measured or the GPU was
/// disturbed. The latency is the median over the GPU's `sweep` results with this placement. If there are
/// none, it keeps the default of TransferRates.
TransferRates transfer_rates_of(const results::RunMetrics& run, const GpuRecord& gpu, Scope scope,
                                Placement placement) {
  using enum Direction;
  const results::GpuMetrics& metrics = run.gpus[gpu.gpu];
  TransferRates rates{.h2d = rate_of(metrics, {TestKind::copy, scope, placement, h2d}, h2d),
                      .d2h = rate_of(metrics, {TestKind::copy, scope, placement, d2h}, d2h),
                      .duplex_h2d = rate_of(metrics, {TestKind::duplex, scope, placement}, h2d),
                      .duplex_d2h = rate_of(metrics, {TestKind::duplex, scope, placement}, d2h)};
  if (gpu.copy_engines == 1) {
    // Such a GPU skips the duplex test. Its two directions take turns, so each gets half its one-way rate.
    rates.duplex_h2d = rates.h2d / 2;
    rates.duplex_d2h = rates.d2h / 2;
  }
  std::vector<double> latencies;
  for (const SweepFit& fit : run.facts.fits) {
    if (fit.gpu == gpu.gpu && fit.placement == placement) latencies.push_back(fit.latency_seconds);
  }
  if (!latencies.empty()) rates.copy_latency_seconds = median(latencies);
  return rates;
}

/// Adds the rates of the run's GPUs to `found`, for each situation in which all four rates are known. It
/// takes only the GPU `only_gpu`, unless that is `no_gpu`.
void add_run(const results::RunMetrics& run, GpuPosition only_gpu,
             std::map<Situation, std::vector<TransferRates>>& found) {
  for (const GpuRecord& gpu : run.facts.gpus) {
    if (only_gpu != no_gpu && gpu.gpu != only_gpu) continue;
    for (const Scope scope : {Scope::solo, Scope::node}) {
      for (const Placement placement : {Placement::near, Placement::far}) {
        const TransferRates rates = transfer_rates_of(run, gpu, scope, placement);
        // A missing rate is NaN, which is not greater than 0.
        const bool has_all_rates =
            rates.h2d > 0 && rates.d2h > 0 && rates.duplex_h2d > 0 && rates.duplex_d2h > 0;
        if (has_all_rates) found[{run.facts.node.partition, gpu.model, scope, placement}].push_back(rates);
      }
    }
  }
}

}  // namespace

std::map<Situation, TransferRates> median_rates(const results::ResultSet& results, std::string_view only_node,
                                                GpuPosition only_gpu) {
  std::map<Situation, std::vector<TransferRates>> found;
  for (const results::NodeHistory& node : results.nodes()) {
    if (!only_node.empty() && node.name != only_node) continue;
    for (const results::RunMetrics* run : node.jobs.back()) add_run(*run, only_gpu, found);
  }
  // Each field gets its own median, so the fields of one result may come from different GPUs.
  std::map<Situation, TransferRates> typical;
  for (const auto& [situation, gpus] : found) {
    for (const auto field : {&TransferRates::h2d, &TransferRates::d2h, &TransferRates::duplex_h2d,
                             &TransferRates::duplex_d2h, &TransferRates::copy_latency_seconds}) {
      std::vector<double> values;
      values.reserve(gpus.size());
      for (const TransferRates& rates : gpus) values.push_back(rates.*field);
      typical[situation].*field = median(std::move(values));
    }
  }
  return typical;
}

Prediction predict_in(const Situation& situation, const TransferRates& rates, const Workload& work,
                      int asked_chunks) {
  const int best = best_chunk_count(work, rates);
  const int chunks = asked_chunks == unknown_count ? best : asked_chunks;
  return {.situation = situation,
          .serial_seconds = pipelined_seconds(work, rates, /*chunks=*/1),
          .chunks = chunks,
          .pipelined_seconds = pipelined_seconds(work, rates, chunks),
          .best_chunks = best,
          .best_seconds = pipelined_seconds(work, rates, best),
          .textbook_bound_seconds = textbook_bound_seconds(work, rates),
          .true_bound_seconds = true_bound_seconds(work, rates)};
}

}  // namespace linksurvey::predict
