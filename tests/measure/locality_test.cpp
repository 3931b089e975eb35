#include "linksurvey/measure/locality.hpp"

#include <gmock/gmock.h>

#include "linksurvey/measure/blind_spots.hpp"
#include "linksurvey/support/units.hpp"
#include "sizing.hpp"

namespace linksurvey::measure {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// One GPU whose locality is hidden, and which is guessed to be near node 0.
class HiddenLocality : public testing::Test {
 protected:
  HiddenLocality() {
    for (int socket = 0; socket < 3; ++socket)
      layout.numa_nodes.push_back({NumaId{socket}, socket, NumaId{(socket + 1) % 3}, 8, 8, true, gib});
  }

  NodeResult placed() const {
    NodeResult node{.numa_nodes = layout.numa_nodes, .gpus = {{.pci = layout.gpus[0].pci}}};
    place_gpus(layout, node.gpus);
    return node;
  }

  /// The rates are of trials on nodes 0, 1, 2, 0 and so on. 0 is a trial that failed.
  std::pair<Locality, int> settled(const std::vector<double>& rates) const {
    std::vector<Measurement> trials;
    trials.reserve(rates.size());
    for (const double rate : rates) {
      trials.push_back({.status = rate > 0 ? Status::ok : Status::skipped,
                        .numa = static_cast<NumaId>(trials.size() % 3),
                        .bytes_per_second = rate});
    }
    GpuRecord gpu = placed().gpus[0];
    settle_locality(gpu, layout.numa_nodes, trials);
    return {gpu.locality, gpu.near_numa};
  }

  Layout layout{.gpus = {{.pci = "0000:10:00.0", .root_port = "0000:0f:01.0"}}};
};

TEST_F(HiddenLocality, OnlyAClearLeadOverEveryOtherSocketIsMeasured) {
  EXPECT_EQ(settled({40, 50, 40}), std::pair(Locality::measured, 1));
  EXPECT_EQ(settled({40, 30, 40, 40, 50, 40}), std::pair(Locality::measured, 1));
  EXPECT_EQ(settled({50, 50.5, 40}), std::pair(Locality::tied, 0));
  EXPECT_EQ(settled({40, 50, 50.5}), std::pair(Locality::tied, 2));
  EXPECT_EQ(settled({40, 50, 0}), std::pair(Locality::unknown, 0));
}

TEST_F(HiddenLocality, TrialsPutNoMoreOnANodeThanItsShare) {
  const NodeResult node = placed();
  const Plan plan = make_plan({}, node);
  ASSERT_TRUE(finds_locality(plan.steps.front()));
  for (const Step& step : plan.steps) {
    EXPECT_EQ(size_round(plan, {.result = node}, step, step.gpus).buffer_bytes,
              finds_locality(step) ? 128 * mib : 512 * mib);
  }
}

TEST_F(HiddenLocality, WithASocketOutOfReachNothingIsTriedAndTheNotesSaySo) {
  EXPECT_THAT(blind_spots(layout), ElementsAre(HasSubstr("a survey finds it by measuring")));
  layout.numa_nodes[2].allowed_cores = 0;
  EXPECT_FALSE(finds_locality(make_plan({}, placed()).steps.front()));
  EXPECT_EQ(placed().gpus[0].locality, Locality::unknown);
  EXPECT_THAT(blind_spots(layout),
              ElementsAre(HasSubstr("too few nodes"), HasSubstr("NUMA node 2: the cores")));
}

TEST_F(HiddenLocality, TheNoteDoesNotCountNodesWithoutMemoryAsUntried) {
  layout.numa_nodes.push_back({NumaId{3}, 2, NumaId{0}, 8, 8, true, gib});
  EXPECT_THAT(blind_spots(layout).front(), HasSubstr("finds the near socket"));
  for (NumaNode& node : layout.numa_nodes) {
    node.socket = 0;
    node.memory_allowed = node.os_index < 2;
    if (!node.memory_allowed) node.memory_bytes = 0;
  }
  EXPECT_THAT(blind_spots(layout).front(), HasSubstr("a survey finds it by measuring"));
}

TEST_F(HiddenLocality, WithoutANearNodeFarMemoryIsUnavailableForTheSameReason) {
  const auto far_obstacle = [this] {
    return obstacle_to({.placement = Placement::far}, placed(), GpuPosition{0});
  };
  for (NumaNode& node : layout.numa_nodes) node.allowed_cores = 0;
  EXPECT_THAT(far_obstacle(), testing::FieldsAre(Cause::unavailable, HasSubstr("the allocation has no")));
  layout.gpus[0].near_numa = {NumaId{7}};
  EXPECT_THAT(far_obstacle(), testing::FieldsAre(Cause::unavailable, HasSubstr("7 has no processor")));
}

TEST_F(HiddenLocality, ASocketWithoutMemoryIsNotBlamedOnTheAllocation) {
  layout.numa_nodes[1].memory_allowed = false;
  layout.gpus[0].near_numa = {NumaId{1}};
  EXPECT_THAT(obstacle_to({}, placed(), GpuPosition{0}).reason, HasSubstr("allocation"));
  layout.numa_nodes[1].memory_bytes = 0;
  EXPECT_THAT(obstacle_to({}, placed(), GpuPosition{0}).reason, HasSubstr("DIMMs"));
  layout.gpus[0].near_numa = {NumaId{7}};
  EXPECT_THAT(obstacle_to({}, placed(), GpuPosition{0}).reason, HasSubstr("no processor"));
}

}  // namespace
}  // namespace linksurvey::measure
