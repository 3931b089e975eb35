#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/mempolicy.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "linksurvey/hardware/bound_memory.hpp"
#include "linksurvey/support/units.hpp"
#include "machine_xml.hpp"
#include "support/usable_node.hpp"

namespace linksurvey::hardware {
namespace {

int cpus_of_this_thread() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof(cpus), &cpus);
  return CPU_COUNT(&cpus);
}

int memory_policy_of(void* address) {
  int policy = -1;
  syscall(SYS_get_mempolicy, &policy, nullptr, 0UL, address, address == nullptr ? 0 : MPOL_F_ADDR);
  return policy;
}

/// Makes a call fail in the calling thread and in those that it starts, as a container does.
bool refuse_system_call(unsigned call) {
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{steps.size(), steps.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

class Binding : public testing::Test {
 protected:
  void SetUp() override {
    const std::optional<NumaNode> node = usable_node(topology);
    if (!node) GTEST_SKIP() << no_usable_node;
    numa = node->os_index;
  }

  /// False where this kernel cannot refuse them.
  static bool run_refusing(const std::vector<unsigned>& calls, const std::function<void()>& work) {
    bool refused = false;
    std::thread([&] {
      refused = std::ranges::all_of(calls, refuse_system_call);
      if (!refused) return;
      EXPECT_NO_THROW(work());
    }).join();
    return refused;
  }

  Topology topology = Topology::of_this_machine();
  Layout layout = topology.layout();
  NumaId numa{};
};

TEST_F(Binding, AThreadPinnedToOneCpuGetsItsWholeNodeBack) {
  std::thread([&] {
    const std::vector<int> cores = topology.allowed_cores(numa);
    topology.bind_thread_to_cpu(cores.back());
    EXPECT_EQ(sched_getcpu(), cores.back());

    const Topology seen_when_pinned = Topology::of_this_machine();
    EXPECT_EQ(cpus_of_this_thread(), 1);
    EXPECT_EQ(seen_when_pinned.allowed_cores(numa), cores);
    seen_when_pinned.bind_thread_to_numa(numa);
    EXPECT_GE(cpus_of_this_thread(), std::ssize(cores));
    EXPECT_TRUE(topology.thread_is_on(numa));
    EXPECT_FALSE(topology.thread_is_on(NumaId{numa + 1}));
  }).join();
  EXPECT_THROW(topology.bind_thread_to_cpu(100000), PlacementError);
}

TEST_F(Binding, MemoryIsAlignedTouchedAndOnItsNode) {
  const BoundMemory memory(topology, numa, 50 * mib + 1);
  EXPECT_EQ(memory.size(), 50 * mib + 1);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(memory.data()) % (2 * mib), 0U);
  std::vector<unsigned char> resident(memory.size() / sysconf(_SC_PAGESIZE) + 1);
  ASSERT_EQ(mincore(memory.data(), memory.size(), resident.data()), 0);
  EXPECT_EQ(std::ranges::count(resident, 0), 0);
  EXPECT_TRUE(pages_are_on(topology, numa, memory.data() + 1, memory.size() - 1));
  EXPECT_FALSE(pages_are_on(topology, NumaId{numa + 1}, memory.data(), memory.size()));
}

TEST_F(Binding, PoliciesAreStrictAndEndWithTheirScope) {
  if (memory_policy_of(nullptr) < 0) GTEST_SKIP() << "this kernel or container has no memory policies";
  const BoundMemory memory(topology, numa, mib);
  EXPECT_EQ(memory_policy_of(memory.data()), MPOL_BIND);
  {
    const MemoryPolicy policy(topology, numa, mib);
    EXPECT_EQ(memory_policy_of(nullptr), MPOL_BIND);
  }
  EXPECT_EQ(memory_policy_of(nullptr), MPOL_DEFAULT);
}

TEST_F(Binding, WhatCannotBePlacedIsRefused) {
  EXPECT_THROW(BoundMemory(topology, NumaId{4000}, mib), PlacementError);
  EXPECT_THROW(MemoryPolicy(topology, no_numa, mib), PlacementError);
  EXPECT_THROW(topology.bind_thread_to_numa(NumaId{4000}), PlacementError);
  EXPECT_THROW(BoundMemory(topology, numa, 1024 * layout.memory_bytes), PlacementError);
  const Topology confined =
      Topology::from_xml(machine_xml::machine(2, machine_xml::domain(0) + machine_xml::domain(1), 1));
  EXPECT_THAT([&] { BoundMemory(confined, NumaId{1}, mib); },
              testing::ThrowsMessage<PlacementError>(testing::HasSubstr("outside the allocation")));
}

TEST_F(Binding, RoomIsLeftForTheOtherRanks) {
  const auto too_many = static_cast<int>(layout.memory_bytes / (16 * mib)) + 1;
  EXPECT_NO_THROW(BoundMemory(topology, numa, 16 * mib, 2));
  EXPECT_THROW(BoundMemory(topology, numa, 16 * mib, too_many), PlacementError);
  EXPECT_THROW(MemoryPolicy(topology, numa, 16 * mib, too_many), PlacementError);
}

TEST_F(Binding, WithSeveralNodesAnUntouchedPageIsNowhere) {
  if (memory_policy_of(nullptr) < 0) GTEST_SKIP() << "this kernel or container does not tell where pages are";
  const Topology several = Topology::from_xml(machine_xml::two_sockets());
  const auto check = [&] {
    const BoundMemory memory(topology, numa, 32 * mib);
    EXPECT_TRUE(pages_are_on(several, numa, memory.data(), memory.size()));
    madvise(memory.data() + 10 * mib, 2 * mib, MADV_DONTNEED);
    EXPECT_FALSE(pages_are_on(several, numa, memory.data(), memory.size()));
  };
  check();
  run_refusing({SYS_move_pages}, check);
}

TEST_F(Binding, OneNodeNeedsNoNumaCalls) {
  if (layout.numa_nodes.size() != 1) GTEST_SKIP() << "this machine has several NUMA nodes";
  const bool ran = run_refusing(
      {SYS_mbind, SYS_set_mempolicy, SYS_get_mempolicy, SYS_move_pages, SYS_madvise, SYS_sched_setaffinity},
      [&] {
        topology.bind_thread_to_numa(numa);
        const MemoryPolicy policy(topology, numa, mib);
        const BoundMemory memory(topology, numa, 4 * mib);
        unsigned char resident = 0;
        mincore(memory.data() + 3 * mib, 1, &resident);
        EXPECT_EQ(resident, 1);
        EXPECT_TRUE(pages_are_on(topology, numa, memory.data(), memory.size()));
      });
  if (!ran) GTEST_SKIP() << "this kernel has no seccomp filters";
}

}  // namespace
}  // namespace linksurvey::hardware
