#pragma once

#include "history.hpp"
#include "linksurvey/check/criteria.hpp"
#include "linksurvey/check/peers.hpp"

// Step 3 of the rule: the limits of a measured value.

namespace linksurvey::check {

class Classes;

/// All that a node is judged by.
struct Context {
  const History& history;
  const Peers& peers;
  const Classes& classes;
  const ClassCriteria* criteria = nullptr;
};

struct Limits {
  Limit fail;  ///< A value under it is low
  Limit warn;
  double floor = unknown_quantity;
  double normal = unknown_quantity;
  double class_median = unknown_quantity;
  /// A kernel copy has no floor or sibling limit of its own, and neither have two of the device copies. Under
  /// those of the copy that it resembles, it still counts as low when that copy has to be confirmed.
  double agrees_under = unknown_quantity;
};

/// How far under the class level a rate is low, and how far under it it warns.
Tolerance gaps_of(TestKind test, double scatter, const Tolerance& least);

/// `levels` are those of the part, and may be null.
Limits limits_of(const Context& context, const Part& part, const Levels* levels, const Measurand& measurand);

/// The link that a GPU's built-in floor is based on. Unknown where the host link is not PCIe.
PcieLink floor_link(const results::RunMetrics& run, GpuPosition gpu, const ClassCriteria* criteria);

}  // namespace linksurvey::check
