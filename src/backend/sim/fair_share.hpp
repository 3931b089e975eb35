#pragma once

#include <cstddef>
#include <vector>

namespace linksurvey::sim {

/// Returns the max-min fair rate of each flow: no flow can get more without taking from one that is no
/// faster. For example, if three flows share 60 GB/s and one of them is limited to 10, the other two get 25
/// each.
///
/// A flow's path is a list of distinct indexes into `capacities`. A path without a finite capacity gets
/// infinity.
std::vector<double> fair_rates(const std::vector<std::vector<std::size_t>>& paths,
                               std::vector<double> capacities);

}  // namespace linksurvey::sim
