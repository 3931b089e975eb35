#include "linksurvey/runner/assignment.hpp"

#include <algorithm>

namespace linksurvey::runner {
namespace {

using Views = std::vector<std::vector<measure::VisibleGpu>>;

/// Whether a rank with this view can test the GPU. No rank tests a GPU in MIG mode.
bool can_use(const std::vector<measure::VisibleGpu>& view, const GpuAssignment& assigned) {
  return !assigned.gpu.mig && std::ranges::count(view, assigned.gpu.pci, &measure::VisibleGpu::pci) > 0;
}

/// How often the GPU is in the list.
std::ptrdiff_t count_of(const measure::VisibleGpu& gpu, const std::vector<GpuAssignment>& assignments) {
  return std::ranges::count_if(assignments,
                               [&](const GpuAssignment& assigned) { return assigned.gpu.pci == gpu.pci; });
}

/// Gives `member` a GPU that it can see, and returns whether that was possible. If none is free, it takes
/// another member's GPU, provided that the other member can be moved to a different one. For example, if A
/// sees GPUs 0 and 1 and holds 0, and B sees only 0, then A moves to 1 and B gets 0. This is the augmenting
/// path of bipartite matching.
bool find_gpu_for(int member, const Views& views, std::vector<GpuAssignment>& assignments,
                  std::vector<bool>& tried) {
  for (GpuAssignment& assigned : assignments) {
    if (assigned.member != no_member || !can_use(views[member], assigned)) continue;
    assigned.member = member;
    return true;
  }
  // Every GPU that this member can use has a holder, so try to move one of those. `tried` marks the GPUs that
  // this search has already asked for, so that it cannot go round in a circle.
  for (std::size_t index = 0; index < assignments.size(); ++index) {
    if (tried[index] || !can_use(views[member], assignments[index])) continue;
    tried[index] = true;
    const bool holder_has_moved = find_gpu_for(assignments[index].member, views, assignments, tried);
    if (!holder_has_moved) continue;
    assignments[index].member = member;
    return true;
  }
  return false;
}

/// Adds an assignment in which the member shares the GPU of its view that has the fewest ranks so far. GPUs
/// in MIG mode do not count, and nothing is added if the member sees no other.
void share_least_shared(int member, const std::vector<measure::VisibleGpu>& view,
                        std::vector<GpuAssignment>& assignments) {
  std::vector<measure::VisibleGpu> usable = view;
  std::erase_if(usable, [](const measure::VisibleGpu& gpu) { return gpu.mig; });
  if (usable.empty()) return;
  const auto ranks_on = [&](const measure::VisibleGpu& gpu) { return count_of(gpu, assignments); };
  assignments.push_back({std::ranges::min(usable, {}, ranks_on), member});
}

void sort_by_address(std::vector<GpuAssignment>& assignments) {
  std::ranges::stable_sort(assignments, pci_before, [](const GpuAssignment& assigned) -> std::string_view {
    return assigned.gpu.pci;
  });
}

/// Each GPU that any rank can see, in PCI order, and with no rank yet.
std::vector<GpuAssignment> all_visible_gpus(const Views& views) {
  std::vector<GpuAssignment> assignments;
  for (const std::vector<measure::VisibleGpu>& view : views) {
    for (const measure::VisibleGpu& gpu : view) {
      if (count_of(gpu, assignments) == 0) assignments.push_back({gpu});
    }
  }
  sort_by_address(assignments);
  return assignments;
}

}  // namespace

Assignment assign_gpus(const Views& views, bool share_gpu) {
  Assignment assignment{.assignments = all_visible_gpus(views)};
  std::vector<GpuAssignment>& assignments = assignment.assignments;

  std::vector<int> surplus;  // The members that are left without a GPU
  for (int member = 0; member < std::ssize(views); ++member) {
    std::vector<bool> tried(assignments.size());
    if (!find_gpu_for(member, views, assignments, tried)) surplus.push_back(member);
  }
  for (const int member : surplus) {
    const bool its_only_gpu_is_taken = views[member].size() == 1 && !views[member].front().mig;
    if (share_gpu) {
      share_least_shared(member, views[member], assignments);
    } else if (its_only_gpu_is_taken && !assignment.collision) {
      assignment.collision = views[member].front().pci;
    }
  }
  sort_by_address(assignments);
  return assignment;
}

}  // namespace linksurvey::runner
