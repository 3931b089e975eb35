#pragma once

#include <vector>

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
  struct Dip {
    double first_round;
    double rounds;
    double factor;
  };

  double scatter_;
  double node_factor_;
  std::vector<Dip> dips_;
};

}  // namespace linksurvey::sim
