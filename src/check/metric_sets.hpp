#pragma once

#include "linksurvey/model/metric.hpp"

namespace linksurvey::check {

/// The metrics that findings cover together.
struct MetricSets {
  MetricSet all;
  MetricSet host_link;
  MetricSet device;
  MetricSet host_memory;
  MetricSet solo_link;
  MetricSet far;
  MetricSet with_far_form;  ///< Near ones
  MetricSet together;       ///< Pair and node scope
  MetricSet node_scope;
  MetricSet one_way;
  MetricSet both_ways;
  MetricSet kernels;  ///< Those that need the GPU's cores
  MetricSet overlapped;
  MetricSet pipeline;
  MetricSet held_against_peers;  ///< The rest is judged only where criteria ask
  std::array<MetricId, 2> solo_near_copies;
  MetricId solo_near_duplex;
  std::array<MetricId, 3> locality;  ///< The near rates that tell near from far
};
const MetricSets& metric_sets();

MetricId far_counterpart(MetricId near);

}  // namespace linksurvey::check
