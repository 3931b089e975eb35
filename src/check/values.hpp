#pragma once

#include <functional>

#include "linksurvey/check/check.hpp"
#include "linksurvey/check/thresholds.hpp"

// Reads the value of one part from one run. GPUs do not divide a shared link evenly, so the rates of GPUs
// that ran at the same time are added up, and only their total is judged.

namespace linksurvey::check {

/// Something that is measured on a part: a rate, or a ratio of rates.
struct Measurand {
  Quantity quantity = Quantity::rate;
  MetricId metric = 0;
  Soak least_soak;  ///< For a soak: a shorter one, or one without --heat, does not count
};

struct Result {
  results::Availability availability = results::Availability::not_asked;
  double value = unknown_quantity;
  double at_seconds = 0;
  double foreign_cores = unknown_quantity;
};

/// The parts whose rates are compared between nodes: each GPU, socket, pair of adjacent GPUs and NUMA node.
/// Uplinks are included if the node has other devices, such as NICs, on them.
std::vector<Part> parts_of(const results::RunMetrics& run);

/// The metrics that parts of that kind have.
const std::vector<MetricId>& metrics_of(Part::Kind kind);

/// Whether a part's rate is compared between nodes. If not, only the criteria can judge it.
///
/// The totals of an uplink and of a whole node are not compared, because the socket totals already contain
/// the same rates. The `beside` test is the opposite: a GPU and a NIC or drive do not divide their uplink
/// evenly, so only the uplink's total is compared. Rates beside the user's command are never compared,
/// because the command may differ from job to job.
bool is_compared_with_peers(Part::Kind kind, MetricId id);

/// A GPU's soak, which is the same metric however many GPUs the node has.
MetricId soak_metric();

/// The ratios that each GPU has.
const std::array<Measurand, 4>& gpu_ratios();

/// False where the hardware rules it out, such as far memory on a machine with one NUMA node.
bool can_measure(const results::RunMetrics& hardware, const Part& part, MetricId id);

/// One rate or ratio of a part in one run. If the run has none, the result's `availability` says why.
Result result_in(const results::RunMetrics& run, const Part& part, const Measurand& measurand);

/// The median of three ratios of a near rate to its far rate: for upload, download and duplex. `rate` returns
/// the GPU's rate for a metric. The result is NaN if fewer than two ratios are known.
double near_over_far(const std::function<double(MetricId)>& rate);

/// A run keeps its best attempt at a rate. These are its other attempts.
struct FurtherAttempts {
  std::vector<float> values;
  int retests = 0;  ///< How many attempts came after a pause
};

FurtherAttempts further_attempts(const results::RunMetrics& run, const Part& part, MetricId id);

/// Whether other work kept enough of the socket busy to have slowed that result.
bool was_host_busy(const NodeResult& node, const Result& result);

/// Whether the result can be compared with other nodes. It cannot for host memory that was measured with too
/// few cores.
bool is_comparable(const results::RunMetrics& run, const Part& part);

/// Whether a GPU seems to be faster than its own link allows. Its rates cannot be right then.
bool exceeds_own_link(const results::RunMetrics& run, const GpuRecord& gpu);

/// True if the topology does not say which memory is near, and the run could not try every socket.
bool is_near_memory_a_guess(const NodeResult& node, const GpuRecord& gpu);

/// The value that a quarter of `values` reach or exceed. Of four or fewer, that is the highest.
template <class Value, class Rank = std::identity>
Value upper_quartile(std::vector<Value>& values, Rank rank = {}) {
  const auto index = std::ceil(thresholds.level_quantile * static_cast<double>(values.size() - 1));
  const auto chosen = values.begin() + static_cast<std::ptrdiff_t>(index);
  std::ranges::nth_element(values, chosen, {}, rank);
  return *chosen;
}

}  // namespace linksurvey::check
