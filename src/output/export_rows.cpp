#include "export_rows.hpp"

#include <algorithm>

#include "linksurvey/model/metric.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::output {
namespace {

/// Returns the number, or an empty cell if it equals `absent`, which stands for "not known".
ExportCell::Value value_unless(int number, int absent) {
  return number == absent ? std::monostate() : export_value(number);
}

/// Returns the longer time, or NaN unless both are known.
double longer_time(double first, double second) {
  if (std::isnan(first) || std::isnan(second)) return unknown_quantity;
  return std::max(first, second);
}

/// Returns the fit of the sweep that this row belongs to. For a row of any other test, its numbers are NaN.
SweepFit fit_of(const NodeResult& result, const Measurement& row) {
  for (const SweepFit& fit : result.fits) {
    if (row.test == TestKind::sweep && fit.gpu == row.gpu && fit.placement == row.placement &&
        fit.direction == row.direction) {
      return fit;
    }
  }
  return {.latency_seconds = unknown_quantity,
          .peak_bytes_per_second = unknown_quantity,
          .half_peak_bytes = unknown_quantity};
}

}  // namespace

std::vector<ExportCell> measurement_cells(const NodeResult& result, const Measurement& measurement,
                                          std::string_view time) {
  const NodeRecord& node = result.node;
  const GpuRecord& gpu = result.gpus.at(measurement.gpu);
  const auto if_measured = [&](double value) {
    return measurement.status == Status::ok ? value : unknown_quantity;
  };
  // These are the two lower bounds on the time of a pipeline's pass, which docs/tests.md explains.
  const double true_bound = longer_time(measurement.kernel_seconds, measurement.duplex_seconds);
  const double textbook_bound = longer_time(
      measurement.kernel_seconds, longer_time(measurement.upload_seconds, measurement.download_seconds));
  const SweepFit fit = fit_of(result, measurement);
  // The latency test stores a rate of reads, and a sweep's latency comes from its fit. Other tests have none.
  const double latency = spec_of(measurement.test).yields == Yields::time
                             ? latency_seconds_of(if_measured(measurement.bytes_per_second))
                             : fit.latency_seconds;
  // The results of a GPU's follow-up experiments are given only in the rows of its near copies alone.
  const bool is_solo_near_copy = metric_of(measurement) == MetricKey{.direction = measurement.direction};
  const FollowUps follow_ups = is_solo_near_copy ? gpu.follow_ups : FollowUps();
  const GpuPosition partner = measurement.scope == Scope::pair ? measurement.partner : no_gpu;
  return {
      {"node", node.name},
      {"partition", node.partition},
      {"pci", gpu.pci},
      {"uuid", gpu.uuid},
      {"gpu", export_value(measurement.gpu)},
      {"test", name_of(measurement.test)},
      {"variant", name_of(measurement.variant)},
      {"scope", name_of(measurement.scope)},
      {"placement", name_of(measurement.placement)},
      {"direction", name_of(measurement.direction)},
      {"status", name_of(measurement.status)},
      {"gb_per_s", export_value(if_measured(measurement.bytes_per_second) / gigabyte)},
      {"efficiency", export_value(if_measured(measurement.efficiency))},
      {"partner", value_unless(partner, no_gpu)},
      {"reason", measurement.reason},
      {"cause", name_of(measurement.cause)},
      {"simulated", node.simulated},
      {"job", node.job},
      {"run", node.run},
      {"label", node.label},
      {"ending", name_of(node.ending)},
      {"profile", name_of(node.profile)},
      {"model", gpu.model},
      {"numa", value_unless(measurement.numa, unknown_count)},
      {"concurrent_gpus", export_value(measurement.concurrent_gpus)},
      {"size_bytes", measurement.size_bytes},
      {"at_seconds", export_value(measurement.at_seconds)},
      {"window_seconds", export_value(measurement.window_seconds)},
      {"common_share", export_value(measurement.common_share)},
      {"sample_count", export_value(measurement.sample_count)},
      {"slow_samples", export_value(measurement.slow_samples)},
      {"spread", export_value(measurement.spread)},
      {"stop", name_of(measurement.stop)},
      {"link_generation", value_unless(measurement.link.generation, /*absent=*/0)},
      {"link_width", value_unless(measurement.link.width, /*absent=*/0)},
      {"chunks", value_unless(measurement.chunks, /*absent=*/0)},
      {"upload_seconds", export_value(measurement.upload_seconds)},
      {"kernel_seconds", export_value(measurement.kernel_seconds)},
      {"download_seconds", export_value(measurement.download_seconds)},
      {"duplex_seconds", export_value(measurement.duplex_seconds)},
      // A pipeline's efficiency is its true bound divided by the time that it took.
      {"pipeline_seconds", export_value(true_bound / if_measured(measurement.efficiency))},
      {"textbook_bound_seconds", export_value(textbook_bound)},
      {"true_bound_seconds", export_value(true_bound)},
      {"latency_seconds", export_value(latency)},
      {"peak_gb_per_s", export_value(fit.peak_bytes_per_second / gigabyte)},
      {"half_peak_bytes", export_value(fit.half_peak_bytes)},
      {"foreign_cores", export_value(measurement.foreign_cores)},
      {"foreign_cores_node", export_value(measurement.foreign_cores_node)},
      {"temperature_celsius", export_value(measurement.sensors.temperature_celsius)},
      {"power_watts", export_value(measurement.sensors.power_watts)},
      {"loaded_clock_mhz", value_unless(measurement.sensors.sm_clock_mhz, unknown_count)},
      {"cached_gb_per_s", export_value(follow_ups.cached[measurement.direction] / gigabyte)},
      {"kernel_gb_per_s", export_value(follow_ups.by_kernel[measurement.direction] / gigabyte)},
      {"far_gb_per_s", export_value(follow_ups.far[measurement.direction] / gigabyte)},
      {"gpu_latency_seconds", export_value(follow_ups.gpu_latency_seconds)},
      {"core_latency_seconds", export_value(follow_ups.core_latency_seconds)},
      {"attempts", export_value(measurement.attempts)},
      {"other_gb_per_s", export_value(measurement.other_bytes_per_second / gigabyte)},
      {"time", time},
      {"driver", node.driver_version},
      {"serial", gpu.serial},
      {"neighbours", measurement.neighbours},
      {"neighbour_gb_per_s", export_value(if_measured(measurement.neighbour_bytes_per_second) / gigabyte)},
      {"neighbour_alone_gb_per_s",
       export_value(if_measured(measurement.neighbour_alone_bytes_per_second) / gigabyte)},
  };
}

}  // namespace linksurvey::output
