#include "free_memory.hpp"

#include <gmock/gmock.h>

#include "linksurvey/support/units.hpp"
#include "support/scratch.hpp"

namespace linksurvey::hardware {
namespace {

void expect_room(const Scratch& root, std::uint64_t bytes, const std::string& where) {
  EXPECT_FALSE(find_shortage(NumaId{1}, bytes, root.path()));
  EXPECT_THAT(find_shortage(NumaId{1}, bytes + 1, root.path()),
              testing::Optional(testing::FieldsAre(testing::HasSubstr(where), bytes)));
}

TEST(FreeMemory, WhatCannotBeReadIsNoLimit) {
  const Scratch root;
  EXPECT_FALSE(find_shortage(NumaId{1}, gib, root.path()));
  root.write("sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 0 kB\nNode 1 MemFree: 0 kB\n");
  EXPECT_FALSE(find_shortage(NumaId{1}, gib, root.path()));
}

TEST(FreeMemory, ANodesPageCacheCountsAsFree) {
  const Scratch root;
  root.write("sys/devices/system/node/node1/meminfo",
             "Node 1 MemTotal:  9000 kB\nNode 1 MemFree:   100 kB\nNode 1 Active(anon): 5000 kB\n"
             "Node 1 Active(file):  20 kB\nNode 1 Inactive(file): 3 kB\nNode 1 HugePages_Total:  0\n");
  expect_room(root, 123 * kib, "NUMA node 1");
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:   50 kB\n");
  expect_room(root, 50 * kib, "machine");
}

TEST(FreeMemory, TheLimitOfACgroupAboveApplies) {
  const Scratch root;
  root.write("proc/self/cgroup", "0::/job_7/step_0\n");
  root.write("sys/fs/cgroup/job_7/step_0/memory.max", "max\n");
  root.write("sys/fs/cgroup/job_7/memory.max", "1000\n");
  root.write("sys/fs/cgroup/job_7/memory.current", "900\n");
  root.write("sys/fs/cgroup/job_7/memory.stat", "anon 877\ninactive_file 20\nactive_file 3\n");
  expect_room(root, 123, "memory limit");
}

TEST(FreeMemory, AContainerFindsItsVersion1LimitAtTheMount) {
  const Scratch root;
  root.write("proc/self/cgroup", "5:devices:/docker/ab\n4:memory:/docker/ab\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "900\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 23\n");
  expect_room(root, 123, "memory limit");
}

}  // namespace
}  // namespace linksurvey::hardware
