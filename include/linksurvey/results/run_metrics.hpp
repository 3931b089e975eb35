#pragma once

#include <array>
#include <string>
#include <vector>

#include "linksurvey/model/metric.hpp"
#include "linksurvey/model/result.hpp"
#include "linksurvey/model/sharing.hpp"

namespace linksurvey::results {

inline constexpr double soak_quantile = 0.1;

enum class Availability : std::uint8_t {
  not_asked,
  cannot_apply,  ///< Far on one NUMA node, duplex with one copy engine
  not_measured,  ///< Asked for, and absent
  set_aside,     ///< Measured on a disturbed GPU
  measured,
};

/// A metric of one GPU or NUMA node. Readers reduce its rows in one of two ways, on purpose.
struct Reading {
  Availability availability = Availability::not_asked;
  bool slow_median : 1 = false;  ///< Half of the samples or more were slow
  bool best_of_two : 1 = false;  ///< Measured again at the end of the run
  bool repeated : 1 = false;     ///< With the same result
  std::int16_t concurrent_gpus = 0;
  float spread = NAN;
  float foreign_cores = NAN;  ///< Kept busy by others on the socket of its memory
  /// What must repeat on a healthy node. GPUs share an uplink unfairly, so each has the mean of those on it.
  /// Both directions are added up, and a soak counts at its 10th percentile, since it looks for a bad spell.
  float judged = NAN;
  /// What this GPU got: beside its worst partner, and at the median of a soak. Only d2h is in the second.
  std::array<double, 2> own{unknown_quantity, unknown_quantity};

  double own_rate(Direction direction) const { return own[direction == Direction::d2h ? 1 : 0]; }
};
static_assert(sizeof(Reading) <= 32, "Readings are most of the memory that judging a fleet takes");
using Readings = std::array<Reading, metric_count>;

/// How well the samples agreed in a GPU's solo copies: one window for each, and one for a duplex pair.
struct Steadiness {
  int windows = 0;
  int with_slow_samples = 0;
  int slow_over_link = 0;  ///< Those of them that crossed the host link
  int widely_spread = 0;
  int mostly_slow = 0;  ///< So many samples were slow that the median may be one of them
  int with_strays = 0;  ///< Had to be sampled again, though nearly all samples agree
  int samples = 0;
  int slow_samples = 0;
  double widest_spread = 0;
  MetricId widest_metric = 0;
};

struct GpuMetrics {
  Readings readings;
  Steadiness steadiness;
  GpuPosition group{};  ///< The first of the GPUs that share an uplink with it, by topology or by measurement
  PcieLink bottleneck;
  double promised_gain = unknown_quantity;   ///< Of a pipeline at its bound over the serial one; solo, near
  double stages_in_turn = unknown_quantity;  ///< The serial pipeline's rate, from the times of its stages
  double fastest = 0;                        ///< Over its host link, one way
  double fastest_on_lowest_link = 0;         ///< While its own link read as the lowest that was seen
  double bytes_moved = 0;
};

/// Nodes that should give the same rates. Partition, GPU count and link are no part of it: they differ on
/// the very nodes that must be compared with the rest.
struct HardwareClass {
  std::string system;
  std::string cpu_model;
  std::string gpu_model;  ///< The node's most common one

  std::string name() const;
  auto operator<=>(const HardwareClass&) const = default;
};

/// One run, reduced. Rates are bytes a second.
struct RunMetrics {
  NodeResult facts;  ///< Without measurements
  HardwareClass hardware;
  std::vector<GpuMetrics> gpus;
  std::vector<Readings> memories;  ///< In the order of facts.numa_nodes
  std::vector<SharingGroup> sharing;
  std::vector<Measurement>
      missing;  ///< Each GPU's first row without a rate, for each cause and reason to skip
  std::vector<Measurement> pipelines;           ///< The first row of each pipeline metric, for its times
  std::vector<std::pair<double, double>> soak;  ///< The node's total, by time
  PcieLink lowest_soak_link;
  int fewest_together = 0;  ///< GPUs that were busy in a node-scope window
  int most_together = 0;
  std::size_t job = 0;      ///< Among its ResultSet's jobs
  std::size_t ordinal = 0;  ///< Among all the runs that were read
};

RunMetrics run_metrics(NodeResult result);

}  // namespace linksurvey::results
