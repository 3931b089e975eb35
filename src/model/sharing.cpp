#include "linksurvey/model/sharing.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::inline model {
namespace {

/// Near copy rates by GPU, partner (-1 alone) and direction.
using CopyRates = std::map<std::tuple<GpuPosition, GpuPosition, Direction>, double>;

CopyRates near_copy_rates(const NodeResult& node) {
  CopyRates rates;
  for (const Measurement& figure : node.measurements) {
    if (figure.test == TestKind::copy && figure.scope != Scope::node && figure.placement == Placement::near &&
        figure.status == Status::ok) {
      rates[{figure.gpu, figure.partner, figure.direction}] = figure.bytes_per_second;
    }
  }
  return rates;
}

double copy_rate(const CopyRates& rates, GpuPosition gpu, GpuPosition partner, Direction direction) {
  const auto found = rates.find({gpu, partner, direction});
  return found == rates.end() ? unknown_quantity : found->second;
}

double pair_total(const CopyRates& rates, GpuPosition first, GpuPosition second, Direction direction) {
  return copy_rate(rates, first, second, direction) + copy_rate(rates, second, first, direction);
}

/// Held against the faster GPU. Beside a crippled partner the total is also little more than its own
/// rate, so the pair must as well have lost a good part of what the slower one moves alone.
bool slow_each_other(const CopyRates& rates, GpuPosition first, GpuPosition second, Direction direction) {
  const double first_alone = copy_rate(rates, first, no_gpu, direction);
  const double second_alone = copy_rate(rates, second, no_gpu, direction);
  const double total = pair_total(rates, first, second, direction);
  return total < shared_link_gain * std::max(first_alone, second_alone) &&
         first_alone + second_alone - total > 0.5 * std::min(first_alone, second_alone);
}

double median_total(const CopyRates& rates, const GpuList& gpus, Direction direction) {
  std::vector<double> totals;
  for (const GpuPosition first : gpus) {
    for (const GpuPosition second : gpus) {
      const double total = pair_total(rates, first, second, direction);
      if (first < second && total > 0) totals.push_back(total);
    }
  }
  return median(std::move(totals));
}

SharingGroup describe_group(const NodeResult& node, const CopyRates& rates, const GpuList& gpus) {
  SharingGroup group{gpus, median_total(rates, gpus, Direction::h2d),
                     median_total(rates, gpus, Direction::d2h)};
  const std::string& port = node.gpus[gpus.front()].root_port;
  if (std::ranges::all_of(gpus, [&](GpuPosition gpu) { return node.gpus[gpu].root_port == port; }))
    group.root_port = port;
  std::ranges::copy_if(node.neighbours, std::back_inserter(group.neighbours),
                       [&](const Neighbour& device) { return device.root_port == group.root_port; });
  return group;
}

}  // namespace

std::vector<SharingGroup> sharing_groups(const NodeResult& node) {
  const CopyRates rates = near_copy_rates(node);
  const int count = static_cast<int>(node.gpus.size());
  std::vector<int> label(count);
  std::iota(label.begin(), label.end(), 0);
  for (GpuPosition first{}; first < count; ++first) {
    for (GpuPosition second{first + 1}; second < count; ++second) {
      if (!slow_each_other(rates, first, second, Direction::h2d) &&
          !slow_each_other(rates, first, second, Direction::d2h))
        continue;
      const auto [kept, joined] = std::minmax({label[first], label[second]});
      std::replace(label.begin(), label.end(), joined, kept);
    }
  }

  std::map<int, GpuList> members;
  for (GpuPosition gpu{}; gpu < count; ++gpu) members[label[gpu]].push_back(gpu);
  std::vector<SharingGroup> groups;
  for (const auto& [first, gpus] : members) {
    if (gpus.size() > 1) groups.push_back(describe_group(node, rates, gpus));
  }
  return groups;
}

}  // namespace linksurvey::inline model
