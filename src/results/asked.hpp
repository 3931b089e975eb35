#pragma once

#include "linksurvey/model/metric.hpp"
#include "linksurvey/model/node.hpp"

namespace linksurvey::results {

/// Returns the metrics that a run's stored settings ask for, whether or not its hardware allows them. A
/// metric is left out if the settings cannot tell, as with `beside`.
MetricSet asked_metrics(const NodeRecord& node);

}  // namespace linksurvey::results
