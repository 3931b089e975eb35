#pragma once

#include <span>
#include <vector>

#include "linksurvey/measure/round.hpp"
#include "linksurvey/model/node.hpp"

namespace linksurvey::measure {

struct CpuReading {
  double at_seconds = 0;
  std::vector<double> busy_seconds;  ///< By socket
};

/// Gives each outcome the processors that were busy between two readings, less the round's own ranks.
void add_foreign_load(const CpuReading& before, const CpuReading& after, const std::vector<NumaNode>& nodes,
                      const Round& round, std::span<Outcome> outcomes);

}  // namespace linksurvey::measure
