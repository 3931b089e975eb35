#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "linksurvey/model/result.hpp"
#include "linksurvey/model/sharing.hpp"
#include "linksurvey/results/metric.hpp"

namespace linksurvey::results {

/// A number for each figure, NaN where there is none. Floats, because a fleet holds millions of them.
struct MetricValues : std::array<float, metric_count> {
  MetricValues() { fill(NAN); }
};

/// How well the samples agreed in a GPU's solo copies: one window for each, and one for a duplex pair.
struct Steadiness {
  int windows = 0;
  int with_slow_samples = 0;
  int widely_spread = 0;
  int mostly_slow = 0;  ///< So many samples were slow that the median may be one of them
  int with_strays = 0;  ///< Had to be sampled again, though nearly all samples agree
  int samples = 0;
  int slow_samples = 0;
  double widest_spread = 0;
  MetricId widest_figure = 0;
};

struct GpuMetrics {
  /// Bytes a second. GPUs share an uplink unfairly, so in pair and node scope each has its group's mean.
  MetricValues rates;
  MetricValues spreads;
  MetricSet slow_medians;  ///< Figures of which half the samples or more were slow
  Steadiness steadiness;
  GpuPosition group{};  ///< The first of the GPUs that share an uplink with it, by topology or by measurement
  double promised_gain = unknown_quantity;  ///< Of a pipeline at its bound over the serial one; solo, near
  double fastest = 0;                       ///< Over its host link, one way
  double fastest_on_lowest_link = 0;        ///< While its own link read as the lowest that was seen
  double bytes_moved = 0;
};

/// All that the rules need of one run, in a tenth of the memory.
struct RunMetrics {
  NodeResult facts;  ///< Of its measurements only the lapses: each GPU's first row of each cause
  std::vector<GpuMetrics> gpus;
  std::vector<MetricValues> memories;  ///< Host-memory rates, in the order of facts.numa_nodes
  std::vector<SharingGroup> sharing;
  int fewest_together = 0;  ///< GPUs that were busy in a node-scope window
  int most_together = 0;
};

RunMetrics run_metrics(NodeResult&& result);

/// The runs that are judged together, and the nodes that should be among them.
struct ResultSet {
  std::vector<RunMetrics> runs;
  std::vector<ExpectedNode> expected;

  /// Throws InputError once there are both simulated and real runs.
  void add(NodeResult&& result);
  bool simulated() const { return !runs.empty() && runs.front().facts.node.simulated; }
};

}  // namespace linksurvey::results
