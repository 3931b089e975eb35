#include "linksurvey/model/sharing.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "linksurvey/support/statistics.hpp"

namespace linksurvey::inline model {
namespace {

/// If a group keeps this share of its rate while the whole node is busy, no other GPU uses its link.
constexpr double kept_rate_share = 0.9;

/// The rates of a node's near copies, and the groups of GPUs that slow each other in pairs.
class Contention {
 public:
  /// Reads the node's near copies, and puts the GPUs that slow each other as a pair into one group.
  explicit Contention(const NodeResult& node) : group_number_(node.gpus.size()) {
    for (const Measurement& row : node.measurements) {
      if (row.test != TestKind::copy || row.placement != Placement::near) continue;
      if (row.scope == Scope::pair && row.partner >= 0) pairs_.insert({row.gpu, row.partner});
      if (row.status == Status::ok)
        rates_[{row.scope, row.gpu, row.partner, row.direction}] = row.bytes_per_second;
    }
    // Each GPU starts in its own group. Two groups are joined when a pair of their GPUs slow each other.
    std::iota(group_number_.begin(), group_number_.end(), 0);
    for (const auto& [first, second] : pairs_) {
      if (!slow_each_other(first, second, Scope::pair)) continue;
      const auto [lower, higher] = std::minmax({group_number_[first], group_number_[second]});
      std::replace(group_number_.begin(), group_number_.end(), higher, lower);
    }
  }

  /// Returns the GPU and all others in its group, in order of position.
  GpuList group_of(GpuPosition gpu) const {
    GpuList group;
    for (GpuPosition other{}; other < std::ssize(group_number_); ++other) {
      if (group_number_[other] == group_number_[gpu]) group.push_back(other);
    }
    return group;
  }

  /// Whether two GPUs slow each other when they copy as a pair (scope `pair`) or with the whole node busy
  /// (scope `node`). They do if, in either direction, both of these hold:
  /// 1. Their total is less than `shared_link_gain` times the faster GPU's rate alone.
  /// 2. Their total is under the sum of their rates alone, by more than half of the slower GPU's rate.
  /// Without the second condition, a 50 GB/s GPU next to a faulty 6 GB/s one would seem to share its link.
  bool slow_each_other(GpuPosition first, GpuPosition second, Scope scope) const {
    return std::ranges::any_of(copy_directions, [&](Direction direction) {
      const double first_alone = rate(Scope::solo, first, direction);
      const double second_alone = rate(Scope::solo, second, direction);
      const double together = total(first, second, scope, direction);
      const double lost = first_alone + second_alone - together;
      const bool total_is_like_one_gpu = together < shared_link_gain * std::max(first_alone, second_alone);
      const bool loss_is_large = lost > 0.5 * std::min(first_alone, second_alone);
      return total_is_like_one_gpu && loss_is_large;
    });
  }

  /// Returns the median of the total rates of the pairs that were measured inside a group. `gpus` must be one
  /// whole group, as `group_of` returns it. The result is NaN if no pair has rates, as in a group of one GPU.
  double median_pair_total(const GpuList& gpus, Direction direction) const {
    std::vector<double> totals;
    for (const auto& [first, second] : pairs_) {
      const double together = total(first, second, Scope::pair, direction);
      const bool is_inside_group =
          std::ranges::binary_search(gpus, first) && group_number_[first] == group_number_[second];
      const bool has_rates = together > 0;  // This is false for NaN.
      // `pairs_` has each pair in both orders, and only one of them is counted.
      if (first < second && has_rates && is_inside_group) totals.push_back(together);
    }
    return median(std::move(totals));
  }

  /// Whether the GPU's group keeps at least 90% of its rate while the whole node is busy, in both directions.
  /// For example, a group that copies 52 GB/s while the other GPUs are idle must keep 46.8 GB/s in total.
  bool group_keeps_rate_on_busy_node(GpuPosition gpu) const {
    const GpuList group = group_of(gpu);
    return std::ranges::all_of(copy_directions, [&](Direction direction) {
      double on_busy_node = 0;
      // The group's own rate is the median total of its pairs, or its fastest GPU alone if that is higher.
      double by_itself = median_pair_total(group, direction);
      for (const GpuPosition member : group) {
        on_busy_node += rate(Scope::node, member, direction);
        by_itself = std::fmax(by_itself, rate(Scope::solo, member, direction));
      }
      return on_busy_node >= kept_rate_share * by_itself;
    });
  }

  /// Whether the two GPUs are in one group, or a pair with one GPU from each of their groups has been
  /// measured.
  bool groups_were_compared(GpuPosition first, GpuPosition second) const {
    if (group_number_[first] == group_number_[second]) return true;
    return std::ranges::any_of(pairs_, [&](const auto& pair) {
      return group_number_[pair.first] == group_number_[first] &&
             group_number_[pair.second] == group_number_[second];
    });
  }

 private:
  /// Returns the rate of the GPU's near copy. `partner` is used only in the scope `pair`. A rate that was not
  /// measured is NaN. Every comparison with NaN is false, so a missing rate never makes two GPUs seem to slow
  /// each other.
  double rate(Scope scope, GpuPosition gpu, Direction direction, GpuPosition partner = no_gpu) const {
    const auto found = rates_.find({scope, gpu, scope == Scope::pair ? partner : no_gpu, direction});
    return found == rates_.end() ? unknown_quantity : found->second;
  }

  /// Returns the sum of the two GPUs' rates in that scope, or NaN if either is missing.
  double total(GpuPosition first, GpuPosition second, Scope scope, Direction direction) const {
    return rate(scope, first, direction, second) + rate(scope, second, direction, first);
  }

  /// By scope, GPU, partner and direction.
  std::map<std::tuple<Scope, GpuPosition, GpuPosition, Direction>, double> rates_;
  std::set<std::pair<GpuPosition, GpuPosition>> pairs_;  ///< The measured pairs, in both orders
  std::vector<int> group_number_;                        ///< For each GPU, the number of its group
};

/// Returns the group of `gpus` with its rates. If they are all under one root port, the group also gets that
/// port and the other devices under it.
SharingGroup describe_group(const NodeResult& node, const Contention& contention, const GpuList& gpus) {
  SharingGroup group{.gpus = gpus,
                     .h2d_bytes_per_second = contention.median_pair_total(gpus, Direction::h2d),
                     .d2h_bytes_per_second = contention.median_pair_total(gpus, Direction::d2h)};
  const std::string& port = node.gpus[gpus.front()].root_port;
  if (std::ranges::all_of(gpus, [&](GpuPosition gpu) { return node.gpus[gpu].root_port == port; }))
    group.root_port = port;
  std::ranges::copy_if(node.neighbours, std::back_inserter(group.neighbours),
                       [&](const Neighbour& device) { return device.root_port == group.root_port; });
  return group;
}

}  // namespace

std::vector<SharingGroup> sharing_groups(const NodeResult& node) {
  const Contention contention(node);
  std::vector<SharingGroup> groups;
  for (const GpuRecord& gpu : node.gpus) {
    const GpuList group = contention.group_of(gpu.gpu);
    // Each group is listed once, when the loop reaches its first GPU.
    if (group.size() > 1 && group.front() == gpu.gpu)
      groups.push_back(describe_group(node, contention, group));
  }
  return groups;
}

std::vector<GpuList> adjacent_pairs(const GpuList& gpus, const NodeResult& node) {
  std::vector<GpuList> pairs;
  for (std::size_t index = 1; index < gpus.size(); ++index) {
    const GpuPosition first = gpus[index - 1];
    const GpuPosition second = gpus[index];
    const bool first_has_pair = !pairs.empty() && pairs.back().back() == first;
    const bool second_is_last = index + 1 == gpus.size();
    if (!first_has_pair || second_is_last || node.gpus[first].shares_uplink_with(node.gpus[second]))
      pairs.push_back({first, second});
  }
  return pairs;
}

GpuList next_pair_to_measure(const NodeResult& node) {
  const Contention contention(node);
  // Try the GPUs that are closest in PCI order first, because they are the most likely to share a link.
  for (std::size_t distance = 1; distance < node.gpus.size(); ++distance) {
    for (std::size_t index = distance; index < node.gpus.size(); ++index) {
      const GpuRecord& first = node.gpus[index - distance];
      const GpuRecord& second = node.gpus[index];
      if (first.state != GpuState::ready || second.state != GpuState::ready) continue;
      // Two GPUs that are fast with the whole node busy would also be fast as a pair. This rules out most
      // pairs.
      if (!contention.slow_each_other(first.gpu, second.gpu, Scope::node)) continue;
      if (contention.groups_were_compared(first.gpu, second.gpu)) continue;
      // If neither group loses its rate to the rest of the node, the two GPUs were slowed by their own
      // groups.
      const bool is_explained = contention.group_keeps_rate_on_busy_node(first.gpu) &&
                                contention.group_keeps_rate_on_busy_node(second.gpu);
      if (is_explained) continue;
      return {first.gpu, second.gpu};
    }
  }
  return {};
}

}  // namespace linksurvey::inline model
