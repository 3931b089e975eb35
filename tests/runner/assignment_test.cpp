#include "linksurvey/runner/assignment.hpp"

#include <gmock/gmock.h>

namespace linksurvey::runner {
namespace {

using testing::ElementsAre;

Assignment assigned(const std::vector<std::vector<int>>& views, bool share_gpu = false) {
  std::vector<std::vector<measure::VisibleGpu>> visible;
  for (const std::vector<int>& view : views) {
    visible.emplace_back();
    for (const int bus : view)
      visible.back().push_back({"0000:0" + std::to_string(bus) + ":00.0", "GPU-" + std::to_string(bus)});
  }
  return assign_gpus(visible, share_gpu);
}

std::vector<int> members_of(const Assignment& assignment) {
  std::vector<int> members;
  members.reserve(assignment.assignments.size());
  for (const GpuAssignment& assigned : assignment.assignments) members.push_back(assigned.member);
  return members;
}

TEST(Assignment, GoesByAddressWhateverOrderCudaListsThem) {
  EXPECT_THAT(members_of(assigned({{3, 1, 2}, {3, 1, 2}, {3, 1, 2}})), ElementsAre(0, 1, 2));
  EXPECT_THAT(members_of(assigned({{2}, {3}, {1}})), ElementsAre(2, 0, 1));
}

TEST(Assignment, MakesRoomForARankThatSeesLess) {
  const Assignment assignment = assigned({{1, 2}, {1}});
  EXPECT_THAT(members_of(assignment), ElementsAre(1, 0));
  EXPECT_FALSE(assignment.collision);
}

TEST(Assignment, SurplusRanksIdleAndSurplusGpusStayEmpty) {
  const Assignment surplus = assigned({{1, 2}, {1, 2}, {1, 2}, {}});
  EXPECT_THAT(members_of(surplus), ElementsAre(0, 1));
  EXPECT_FALSE(surplus.collision);
  EXPECT_THAT(members_of(assigned({{1, 2}})), ElementsAre(0, no_member));
}

TEST(Assignment, RanksOnOneGpuCollideUnlessTheyShareIt) {
  EXPECT_TRUE(assigned({{1}, {1}}).collision);
  const Assignment shared = assigned({{1, 2}, {1, 2}, {1, 2}, {1, 2}}, true);
  EXPECT_THAT(members_of(shared), ElementsAre(0, 2, 1, 3));
  EXPECT_EQ(shared.assignments[0].gpu.pci, shared.assignments[1].gpu.pci);
  EXPECT_FALSE(shared.collision);
}

TEST(Assignment, MigDevicesOfOneCardAreOneEmptySeat) {
  const Assignment assignment =
      assign_gpus({{{"0000:01:00.0", "MIG-a", true}}, {{"0000:01:00.0", "MIG-b", true}}}, true);
  EXPECT_THAT(members_of(assignment), ElementsAre(no_member));
  EXPECT_FALSE(assignment.collision);
}

}  // namespace
}  // namespace linksurvey::runner
