#pragma once

#include <span>
#include <vector>

#include "linksurvey/measure/round.hpp"
#include "linksurvey/model/node.hpp"

namespace linksurvey::measure {

/// The processor time that all processes had used at one moment.
struct CpuTimes {
  double at_seconds = 0;
  std::vector<double> busy_seconds;  ///< By socket
};

/// Stores in each outcome how many processors other programs kept busy during the round, on the socket of the
/// load's memory and on the whole node. For example, if a socket's processors worked for 0.12 s in a round of
/// 0.04 s, and the ranks used 0.04 s of that, other programs kept 2 busy. The outcomes stay unchanged if the
/// busy times are not known.
void add_foreign_load(const CpuTimes& before, const CpuTimes& after, const std::vector<NumaNode>& nodes,
                      const Round& round, std::span<Outcome> outcomes);

}  // namespace linksurvey::measure
