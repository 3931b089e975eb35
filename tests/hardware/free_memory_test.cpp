#include "free_memory.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include "linksurvey/support/units.hpp"
#include "support/scratch.hpp"
#include "touch_plan.hpp"

namespace linksurvey::hardware {
namespace {

void expect_room(const Scratch& root, std::uint64_t bytes, const std::string& where) {
  EXPECT_FALSE(FreeMemory(NumaId{1}, root.path()).shortage(bytes));
  EXPECT_THAT(FreeMemory(NumaId{1}, root.path()).shortage(bytes + 1),
              testing::Optional(testing::FieldsAre(testing::HasSubstr(where), bytes)));
}

TEST(RoomForBuffers, WhatCannotBeReadIsNoLimit) {
  const Scratch root;
  EXPECT_FALSE(FreeMemory(NumaId{1}, root.path()).shortage(gib));
  root.write("sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 0 kB\nNode 1 MemFree: 0 kB\n");
  EXPECT_FALSE(FreeMemory(NumaId{1}, root.path()).shortage(gib));
}

TEST(RoomForBuffers, ANodesPageCacheCountsAsFree) {
  const Scratch root;
  root.write("sys/devices/system/node/node1/meminfo",
             "Node 1 MemTotal:  9000 kB\nNode 1 MemFree:   100 kB\nNode 1 Active(anon): 5000 kB\n"
             "Node 1 Active(file):  20 kB\nNode 1 Inactive(file): 3 kB\nNode 1 HugePages_Total:  0\n");
  expect_room(root, 123 * kib, "NUMA node 1");
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   50 kB\n");
  expect_room(root, 50 * kib, "machine");
}

TEST(RoomForBuffers, TheKernelsReserveInEachZoneIsNotFree) {
  const Scratch root;
  root.write("sys/devices/system/node/node1/meminfo",
             "Node 1 MemTotal: 99999 kB\nNode 1 MemFree: 65536 kB\n");
  root.write("proc/zoneinfo",
             "Node 1, zone DMA32\n  pages free 9\n  high 5\n  managed 20\n  protection: (0, 0, 900, 0)\n"
             "Node 1, zone Normal\n  min 60\n  high 100\n  managed 5000\n  protection: (0, 0, 0, 3)\n"
             "  pagesets\n    cpu: 0\n      high:  378\n"
             "Node 10, zone Normal\n  high 7\n  managed 5000\n  protection: (0, 0, 0, 0)\n");
  expect_room(root, 64 * mib - (20 + 100 + 3) * sysconf(_SC_PAGESIZE), "NUMA node 1");
}

TEST(RoomForBuffers, AStepIsNeverLessThanTheHugePageThatOneTouchFaultsIn) {
  const Scratch root;
  EXPECT_THAT(plan_touch(gib, root.path()), testing::FieldsAre(2 * mib, 16 * mib, 8, 128 * mib));
  root.write("sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "536870912\n");
  EXPECT_THAT(plan_touch(gib + 2 * mib, root.path()), testing::FieldsAre(512 * mib, 512 * mib, 2, gib));
  EXPECT_THAT(plan_touch(130 * mib, root.path()), testing::FieldsAre(512 * mib, 512 * mib, 1, 130 * mib));
}

TEST(RoomForBuffers, TheLimitOfACgroupAboveApplies) {
  const Scratch root;
  root.write("proc/self/cgroup", "0::/job_7/step_0\n");
  root.write("sys/fs/cgroup/job_7/step_0/memory.max", "max\n");
  root.write("sys/fs/cgroup/job_7/memory.max", "1000\n");
  root.write("sys/fs/cgroup/job_7/memory.current", "900\n");
  root.write("sys/fs/cgroup/job_7/memory.stat", "anon 877\ninactive_file 20\nactive_file 3\n");
  expect_room(root, 123, "memory limit");
}

TEST(RoomForBuffers, AContainerFindsItsVersion1LimitAtTheMount) {
  const Scratch root;
  root.write("proc/self/cgroup", "5:devices:/docker/ab\n4:memory:/docker/ab\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 23\n");
  expect_room(root, 123, "memory limit of the job or container");
}

}  // namespace
}  // namespace linksurvey::hardware
