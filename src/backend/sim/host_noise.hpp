#pragma once

#include "draw.hpp"
#include "linksurvey/measure/round.hpp"
#include "scenario.hpp"

namespace linksurvey::sim {

/// The random slowdowns that a real host adds to the rates of a healthy node.
class HostNoise {
 public:
  /// `node` is a draw that depends only on the node's name. So the node's fixed offset is the same for every
  /// seed, while its dips also depend on the scenario's seed.
  HostNoise(const Scenario& scenario, Draw node);

  /// Returns what one GPU's rate is multiplied by in that round. It combines the scatter between
  /// measurements, the node's fixed offset and any dip. A test within the GPU's own memory gets only the
  /// scatter.
  double factor(Draw gpu, const measure::Round& round) const;

 private:
  /// The factor of the deepest dip at this time in the run, or 1 if there is no dip.
  double dip_factor(double seconds) const;

  double scatter_;
  double dips_per_second_;
  double node_factor_;
  Draw dips_;
};

}  // namespace linksurvey::sim
