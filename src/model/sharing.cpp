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

/// A link that GPUs fill this well with the whole node busy has no further user.
constexpr double filled_share = 0.9;

/// A node's near copies, and the groups that its pairs make of its GPUs.
class Contention {
 public:
  explicit Contention(const NodeResult& node) : labels_(node.gpus.size()) {
    for (const Measurement& row : node.measurements) {
      if (row.test != TestKind::copy || row.placement != Placement::near) continue;
      if (row.scope == Scope::pair && row.partner >= 0) pairs_.insert({row.gpu, row.partner});
      if (row.status == Status::ok)
        rates_[{row.scope, row.gpu, row.partner, row.direction}] = row.bytes_per_second;
    }
    std::iota(labels_.begin(), labels_.end(), 0);
    for (const auto& [first, second] : pairs_) {
      if (!slow_each_other(first, second, Scope::pair)) continue;
      const auto [kept, joined] = std::minmax({labels_[first], labels_[second]});
      std::replace(labels_.begin(), labels_.end(), joined, kept);
    }
  }

  /// Itself included.
  GpuList group_of(GpuPosition gpu) const {
    GpuList group;
    for (GpuPosition other{}; other < std::ssize(labels_); ++other) {
      if (labels_[other] == labels_[gpu]) group.push_back(other);
    }
    return group;
  }

  /// Held against the faster GPU. Beside a crippled partner the total is also little more than its own
  /// rate, so the two must as well have lost a good part of what the slower one moves alone.
  bool slow_each_other(GpuPosition first, GpuPosition second, Scope scope) const {
    return std::ranges::any_of(copy_directions, [&](Direction direction) {
      const double first_alone = rate(Scope::solo, first, direction);
      const double second_alone = rate(Scope::solo, second, direction);
      const double together = total(first, second, scope, direction);
      return together < shared_link_gain * std::max(first_alone, second_alone) &&
             first_alone + second_alone - together > 0.5 * std::min(first_alone, second_alone);
    });
  }

  /// NaN for a single GPU.
  double median_pair_total(const GpuList& gpus, Direction direction) const {
    std::vector<double> totals;
    for (const auto& [first, second] : pairs_) {
      const double together = total(first, second, Scope::pair, direction);
      if (first < second && together > 0 && std::ranges::binary_search(gpus, first) &&
          labels_[first] == labels_[second])
        totals.push_back(together);
    }
    return median(std::move(totals));
  }

  /// With the whole node busy, its group moves what it does by itself.
  bool fills_its_link(GpuPosition gpu) const {
    const GpuList group = group_of(gpu);
    return std::ranges::all_of(copy_directions, [&](Direction direction) {
      double busy = 0;
      double by_itself = median_pair_total(group, direction);
      for (const GpuPosition member : group) {
        busy += rate(Scope::node, member, direction);
        by_itself = std::fmax(by_itself, rate(Scope::solo, member, direction));
      }
      return busy >= filled_share * by_itself;
    });
  }

  bool groups_have_met(GpuPosition first, GpuPosition second) const {
    return labels_[first] == labels_[second] || std::ranges::any_of(pairs_, [&](const auto& pair) {
             return labels_[pair.first] == labels_[first] && labels_[pair.second] == labels_[second];
           });
  }

 private:
  double rate(Scope scope, GpuPosition gpu, Direction direction, GpuPosition partner = no_gpu) const {
    const auto found = rates_.find({scope, gpu, scope == Scope::pair ? partner : no_gpu, direction});
    return found == rates_.end() ? unknown_quantity : found->second;
  }

  double total(GpuPosition first, GpuPosition second, Scope scope, Direction direction) const {
    return rate(scope, first, direction, second) + rate(scope, second, direction, first);
  }

  /// By scope, GPU, partner and direction.
  std::map<std::tuple<Scope, GpuPosition, GpuPosition, Direction>, double> rates_;
  std::set<std::pair<GpuPosition, GpuPosition>> pairs_;  ///< Those that were tried, in both orders
  std::vector<int> labels_;
};

SharingGroup describe_group(const NodeResult& node, const Contention& contention, const GpuList& gpus) {
  SharingGroup group{gpus, contention.median_pair_total(gpus, Direction::h2d),
                     contention.median_pair_total(gpus, Direction::d2h)};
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
    if (group.size() > 1 && group.front() == gpu.gpu)
      groups.push_back(describe_group(node, contention, group));
  }
  return groups;
}

std::vector<GpuList> neighbour_pairs(const GpuList& gpus, const NodeResult& node) {
  std::vector<GpuList> pairs;
  for (std::size_t index = 1; index < gpus.size(); ++index) {
    const GpuPosition first = gpus[index - 1];
    const bool has_pair = !pairs.empty() && pairs.back().back() == first;
    if (!has_pair || index + 1 == gpus.size() || node.gpus[first].shares_uplink_with(node.gpus[gpus[index]]))
      pairs.push_back({first, gpus[index]});
  }
  return pairs;
}

GpuList undecided_pair(const NodeResult& node) {
  const Contention contention(node);
  // The closest in PCI order first, since they are the likeliest.
  for (std::size_t distance = 1; distance < node.gpus.size(); ++distance) {
    for (std::size_t index = distance; index < node.gpus.size(); ++index) {
      const GpuRecord& first = node.gpus[index - distance];
      const GpuRecord& second = node.gpus[index];
      // Two move no more with the whole node busy than as a pair, so most are ruled out by that.
      if (first.state == GpuState::ready && second.state == GpuState::ready &&
          contention.slow_each_other(first.gpu, second.gpu, Scope::node) &&
          !contention.groups_have_met(first.gpu, second.gpu) &&
          !(contention.fills_its_link(first.gpu) && contention.fills_its_link(second.gpu)))
        return {first.gpu, second.gpu};
    }
  }
  return {};
}

}  // namespace linksurvey::inline model
