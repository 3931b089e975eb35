#pragma once

#include "draw.hpp"
#include "linksurvey/measure/round.hpp"
#include "scenario.hpp"

namespace linksurvey::sim {

/// What a real host does to a healthy node's rates.
class HostNoise {
 public:
  /// `node` is the same for any seed.
  HostNoise(const Scenario& scenario, Draw node);

  /// What one GPU's rate is multiplied by in that round.
  double factor(Draw gpu, const measure::Round& round) const;

 private:
  /// 1 where no dip covers that moment of the run.
  double dip_factor(double seconds) const;

  double scatter_;
  double dips_per_second_;
  double node_factor_;
  Draw dips_;
};

}  // namespace linksurvey::sim
