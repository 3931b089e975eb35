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

/// What one run gave for one measurand of one part.
struct Result {
  results::Availability availability = results::Availability::not_asked;
  double value = unknown_quantity;
  double at_seconds = 0;                    ///< From the start of the run
  double foreign_cores = unknown_quantity;  ///< CPUs that other processes kept busy meanwhile
};

/// A GPU's upload, download and duplex, each alone and with near memory. Every profile measures them.
inline constexpr std::array basic_near_rates{MetricKey{.test = TestKind::copy, .direction = Direction::h2d},
                                             MetricKey{.test = TestKind::copy, .direction = Direction::d2h},
                                             MetricKey{.test = TestKind::duplex}};

/// Returns the parts whose rates are compared between nodes: each GPU, pair of adjacent GPUs, socket, and
/// NUMA node with memory. Sockets are left out if the node has only one GPU. All uplinks are included if the
/// node has any neighbour, such as a NIC. A run without GPUs has no parts.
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

/// Returns the metric "soak together near". The checks use it for every soak, even on a node with one GPU.
MetricId soak_metric();

/// The metric "copy h2d alone near".
MetricId near_upload_metric();

/// The ratios that each GPU has: the gain from overlap, the steadiness over the host link and inside the GPU,
/// and near over far.
const std::array<Measurand, 4>& gpu_ratios();

/// Whether the node could measure this metric on this part. For example, it cannot measure far memory with
/// only one NUMA node, duplex with only one copy engine, or `beside` with nothing to run beside.
bool can_measure(const results::RunMetrics& hardware, const Part& part, MetricId id);

/// One rate or ratio of a part in one run. If the run has none, the result's `availability` says why.
Result result_in(const results::RunMetrics& run, const Part& part, const Measurand& measurand);

/// The median of three ratios of a near rate to its far rate: for upload, download and duplex. `rate` returns
/// the GPU's rate for a metric. The result is NaN if fewer than two ratios are known.
double near_over_far(const std::function<double(MetricId)>& rate);

/// A run keeps its best attempt at a rate. These are the next best, of which it stores at most two.
struct FurtherAttempts {
  std::vector<float> values;
  int retests = 0;  ///< How many attempts came after a pause
};

/// Returns the run's other attempts at one rate of a part. There are none if it was measured only once.
FurtherAttempts further_attempts(const results::RunMetrics& run, const Part& part, MetricId id);

/// Whether other work kept enough of the socket busy to have slowed that result. It takes at least 3 CPUs and
/// an eighth of a socket, so 8 CPUs on a socket of 64 cores.
bool was_host_busy(const NodeResult& node, const Result& result);

/// Whether this run's rates of the part can be compared with other nodes. That is always so, except for host
/// memory that was measured with under three quarters of the NUMA node's cores.
bool is_comparable(const results::RunMetrics& run, const Part& part);

/// Whether a GPU seems to have copied faster than the best PCIe link that it supports. Its rates cannot be
/// right then.
bool exceeds_own_link(const results::RunMetrics& run, const GpuRecord& gpu);

/// Whether a node with several sockets does not know which memory is near this GPU. That happens if the
/// topology does not say, and the run could not try every socket.
bool is_near_memory_a_guess(const NodeResult& node, const GpuRecord& gpu);

/// Returns the value that lies three quarters of the way up the sorted `values`, rounded upwards. That is the
/// seventh of eight, and the highest of four or fewer. It reorders `values`, which must not be empty. `rank`
/// gives the number to sort a value by.
template <class Value, class Rank = std::identity>
Value upper_quartile(std::vector<Value>& values, Rank rank = {}) {
  const auto index = std::ceil(thresholds.level_quantile * static_cast<double>(values.size() - 1));
  const auto chosen = values.begin() + static_cast<std::ptrdiff_t>(index);
  std::ranges::nth_element(values, chosen, {}, rank);
  return *chosen;
}

}  // namespace linksurvey::check
