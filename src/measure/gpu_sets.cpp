#include "gpu_sets.hpp"

#include <algorithm>

#include "linksurvey/model/sharing.hpp"

namespace linksurvey::measure {
namespace {

/// Whether two GPUs may run a solo test at the same time without changing each other's rate. `at_once` is the
/// test's rule for that.
bool share_nothing(AtOnce at_once, Placement placement, const GpuRecord& first, const GpuRecord& second) {
  // Under --share-gpu, two ranks can have the same card.
  if (at_once == AtOnce::all) return first.pci != second.pci;
  // Far copies share the link between the sockets, whichever socket their GPU is on.
  if (at_once == AtOnce::none || placement != Placement::near) return false;
  const bool sockets_are_known =
      first.locality == Locality::topology && second.locality == Locality::topology;
  return sockets_are_known && first.socket != second.socket && !first.shares_uplink_with(second);
}

/// Divides the node's GPUs into sets that can run a solo test at the same time. Each GPU joins the first set
/// with which it shares nothing, or starts a new one. With GPUs 0 and 1 on one socket and 2 and 3 on the
/// other, `other_sockets` gives the sets (0, 2) and (1, 3).
std::vector<GpuList> solo_sets(AtOnce at_once, Placement placement, const NodeResult& node) {
  std::vector<GpuList> sets;
  for (const GpuRecord& gpu : node.gpus) {
    const auto is_apart = [&](GpuPosition other) {
      return share_nothing(at_once, placement, gpu, node.gpus[other]);
    };
    auto set =
        std::ranges::find_if(sets, [&](const GpuList& one) { return std::ranges::all_of(one, is_apart); });
    if (set == sets.end()) set = sets.emplace(set);
    set->push_back(gpu.gpu);
  }
  return sets;
}

std::vector<GpuList> all_pairs(const GpuList& gpus) {
  std::vector<GpuList> pairs;
  for (std::size_t first = 0; first < gpus.size(); ++first) {
    for (std::size_t second = first + 1; second < gpus.size(); ++second)
      pairs.push_back({gpus[first], gpus[second]});
  }
  return pairs;
}

}  // namespace

GpuList ready_gpus(const NodeResult& node) {
  return gpus_where(node, [](const GpuRecord& gpu) { return gpu.state == GpuState::ready; });
}

std::vector<GpuList> gpu_sets_of(const ScheduledTest& row, Placement placement, Profile profile,
                                 const NodeResult& node) {
  if (row.scope == Scope::solo) return solo_sets(spec_of(row.test).at_once, placement, node);
  const GpuList ready = ready_gpus(node);
  if (row.scope == Scope::pair)
    return profile == Profile::full ? all_pairs(ready) : adjacent_pairs(ready, node);
  if (ready.size() < 2) return {};  // A single GPU has no "together" test.
  return std::vector<GpuList>{ready};
}

}  // namespace linksurvey::measure
