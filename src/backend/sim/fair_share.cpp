#include "fair_share.hpp"

#include <algorithm>
#include <limits>

namespace linksurvey::sim {

std::vector<double> fair_rates(const std::vector<std::vector<std::size_t>>& paths,
                               std::vector<double> capacities) {
  constexpr double unsettled = std::numeric_limits<double>::infinity();
  std::vector<double> rates(paths.size(), unsettled);
  std::vector<int> users(capacities.size());  // For each capacity, its flows that have no rate yet
  for (const auto& path : paths) {
    for (const std::size_t used : path) ++users[used];
  }
  // Find the capacity with the smallest equal share for its remaining flows. Those flows get that share,
  // which is then taken off every capacity on their paths. Repeat until all flows have a rate.
  while (true) {
    std::size_t tightest = 0;
    double share = unsettled;
    for (std::size_t index = 0; index < capacities.size(); ++index) {
      if (users[index] > 0 && capacities[index] / users[index] < share) {
        tightest = index;
        share = capacities[index] / users[index];
      }
    }
    if (share == unsettled) return rates;  // No finite capacity has a flow left.
    for (std::size_t flow = 0; flow < paths.size(); ++flow) {
      if (rates[flow] != unsettled || std::ranges::count(paths[flow], tightest) == 0) continue;
      rates[flow] = share;
      for (const std::size_t used : paths[flow]) {
        capacities[used] -= share;
        --users[used];
      }
    }
  }
}

}  // namespace linksurvey::sim
