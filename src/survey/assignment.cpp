#include "linksurvey/survey/assignment.hpp"

#include <algorithm>

namespace linksurvey {
namespace {

using Views = std::vector<std::vector<VisibleGpu>>;

bool can_use(const std::vector<VisibleGpu>& view, const GpuSeat& seat) {
  return !seat.gpu.mig && std::ranges::count(view, seat.gpu.pci, &VisibleGpu::pci) > 0;
}

/// Seats a member, moving others to GPUs that they can also see where that makes room.
bool find_seat(int member, const Views& views, std::vector<GpuSeat>& seats, std::vector<bool>& tried) {
  for (GpuSeat& seat : seats) {
    if (seat.member != no_member || !can_use(views[member], seat)) continue;
    seat.member = member;
    return true;
  }
  for (std::size_t index = 0; index < seats.size(); ++index) {
    if (tried[index] || !can_use(views[member], seats[index])) continue;
    tried[index] = true;
    if (!find_seat(seats[index].member, views, seats, tried)) continue;
    seats[index].member = member;
    return true;
  }
  return false;
}

void share_least_shared(int member, const std::vector<VisibleGpu>& view, std::vector<GpuSeat>& seats) {
  const auto sharers = [&](const VisibleGpu& gpu) {
    return std::pair(
        gpu.mig, std::ranges::count_if(seats, [&](const GpuSeat& seat) { return seat.gpu.pci == gpu.pci; }));
  };
  const auto chosen = std::ranges::min_element(view, {}, sharers);
  if (chosen != view.end() && !chosen->mig) seats.push_back({*chosen, member});
}

void sort_by_address(std::vector<GpuSeat>& seats) {
  std::ranges::stable_sort(seats, pci_before,
                           [](const GpuSeat& seat) -> std::string_view { return seat.gpu.pci; });
}

}  // namespace

Assignment assign_gpus(const Views& views, bool share_gpu) {
  Assignment assignment;
  std::vector<GpuSeat>& seats = assignment.seats;
  for (const std::vector<VisibleGpu>& view : views) {
    for (const VisibleGpu& gpu : view) {
      if (std::ranges::none_of(seats, [&](const GpuSeat& seat) { return seat.gpu.pci == gpu.pci; }))
        seats.push_back({gpu});
    }
  }
  sort_by_address(seats);

  std::vector<int> surplus;
  for (int member = 0; member < std::ssize(views); ++member) {
    std::vector<bool> tried(seats.size());
    if (!find_seat(member, views, seats, tried)) surplus.push_back(member);
  }
  for (const int member : surplus) {
    if (share_gpu) {
      share_least_shared(member, views[member], seats);
    } else if (views[member].size() == 1 && !views[member].front().mig) {
      assignment.collision = true;
    }
  }
  sort_by_address(seats);
  return assignment;
}

}  // namespace linksurvey
