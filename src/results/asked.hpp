#pragma once

#include "linksurvey/model/metric.hpp"
#include "linksurvey/model/node.hpp"

namespace linksurvey::results {

/// The metrics that a run with these stored settings is sure to have planned, if its hardware allows them.
MetricSet asked_metrics(const NodeRecord& node);

}  // namespace linksurvey::results
