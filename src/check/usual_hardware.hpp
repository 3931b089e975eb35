#pragma once

#include "contribution.hpp"
#include "linksurvey/check/peers.hpp"

// Step 5 of the rule in docs/findings.md compares a node's facts with what most nodes of its class have.

namespace linksurvey::check {

/// Fills in the usual GPUs, number of cards, settings and memory size of `peers`, from one contribution for
/// each node. There must be at least one.
void find_usual_hardware(const Contributions& contributions, Peers& peers);

}  // namespace linksurvey::check
