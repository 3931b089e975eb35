#pragma once

#include "contribution.hpp"
#include "linksurvey/check/peers.hpp"

// Step 3 of the rule in docs/findings.md: the level and the scatter of each rate in one class.

namespace linksurvey::check {

/// Fills `peers.levels` with the level of each rate of each part, from one contribution for each node.
/// `earlier` is the same class after an earlier batch, or null. It supplies the best level that each rate has
/// had, and the levels of parts that no node has any more.
void find_levels(const Contributions& contributions, const Peers* earlier, Peers& peers);

}  // namespace linksurvey::check
