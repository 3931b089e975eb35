#include "gpu_sets.hpp"

#include <algorithm>

#include "linksurvey/model/sharing.hpp"

namespace linksurvey::measure {
namespace {

bool share_nothing(AtOnce at_once, Placement placement, const GpuRecord& first, const GpuRecord& second) {
  if (at_once == AtOnce::all) return first.pci != second.pci;
  return at_once == AtOnce::other_sockets && placement == Placement::near &&
         first.locality == Locality::topology && second.locality == Locality::topology &&
         first.socket != second.socket && !first.shares_uplink_with(second);
}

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
    return profile == Profile::full ? all_pairs(ready) : neighbour_pairs(ready, node);
  return ready.size() > 1 ? std::vector<GpuList>(1, ready) : std::vector<GpuList>();
}

}  // namespace linksurvey::measure
