#pragma once

#include <cstddef>
#include <vector>

namespace linksurvey::sim {

/// The max-min fair rate of each flow: none can get more without taking from one that has no more than it.
/// A flow's path lists indexes into `capacities`, each once. A path with no finite capacity gets infinity.
std::vector<double> fair_rates(const std::vector<std::vector<std::size_t>>& paths,
                               std::vector<double> capacities);

}  // namespace linksurvey::sim
