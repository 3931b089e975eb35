#pragma once

#include "history.hpp"
#include "linksurvey/check/criteria.hpp"
#include "linksurvey/check/peers.hpp"

// Step 3 of the rule in docs/findings.md: the limits for a measured value.

namespace linksurvey::check {

class Classes;

/// Everything that is needed to judge one node.
struct Context {
  const History& history;
  const Peers& peers;
  const Classes& classes;
  const ClassCriteria* criteria = nullptr;
};

struct Limits {
  Limit fail;  ///< A value under it is low
  Limit warn;
  double floor = unknown_quantity;   ///< The built-in one, where it applies
  double normal = unknown_quantity;  ///< What a healthy part gives, as far as is known
  double class_median = unknown_quantity;
  /// Only for confirming other rates. Kernel copies, and two variants of the device copy, have no floor or
  /// sibling limit. But if such a rate is under the limit of a similar copy, it helps to confirm that this
  /// copy is low.
  double agrees_under = unknown_quantity;
};

/// Returns how far under the level of its class a rate may be before it warns, and before it fails. Each gap
/// is 4.5 times the scatter, up to a cap, but never less than in `least`. For example, with a scatter of 2%
/// and the default tolerance, it warns from 4.5 x 2% = 9% and fails from 10%.
Tolerance gaps_of(TestKind test, double scatter, const Tolerance& least);

/// Returns the limits under which one rate or ratio of a part fails and warns. A ratio has fixed limits. A
/// rate may have limits from the criteria, its peers, its siblings, its past and built-in floors, and the
/// highest of them count. `levels` holds the part's levels in its class, and may be null.
Limits limits_of(const Context& context, const Part& part, const Levels* levels, const Measurand& measurand);

/// Returns the link that a GPU's built-in floor is based on. That is the slowest hop of its path, or the
/// `link` of the criteria if that is slower. In a guest it is at most Gen5. It is unknown if the host link is
/// not PCIe.
PcieLink floor_link(const results::RunMetrics& run, GpuPosition gpu, const ClassCriteria* criteria);

}  // namespace linksurvey::check
