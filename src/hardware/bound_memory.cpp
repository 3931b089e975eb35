#include "linksurvey/hardware/bound_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <future>

#include "free_memory.hpp"
#include "hwloc_support.hpp"
#include "linksurvey/support/units.hpp"
#include "numa_map.hpp"
#include "touch_plan.hpp"

namespace linksurvey::hardware {
namespace {

constexpr int strictly = HWLOC_MEMBIND_STRICT | HWLOC_MEMBIND_BYNODESET;
/// Room that is left for page tables, and for a CUDA context that is made at the same time.
constexpr std::size_t spare_bytes = 128 * mib;
/// Mappings are rounded up to this, which is a multiple of every page size. Rounding to Arm's huge pages of
/// 512 MiB could quadruple a buffer.
constexpr std::size_t mapping_grain_bytes = 2 * mib;

std::size_t rounded_up(std::size_t bytes, std::size_t grain) { return (bytes + grain - 1) / grain * grain; }

/// Throws PlacementError unless the NUMA node exists and the job may use its memory.
void require_allowed(hwloc_topology_t topology, NumaId numa) {
  if (hwloc_get_numanode_obj_by_os_index(topology, numa) == nullptr) {
    throw PlacementError(fmt::format("this machine has no NUMA node {}", numa));
  }
  if (hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology), numa) == 0) {
    throw PlacementError(fmt::format("the memory of NUMA node {} is outside the allocation", numa));
  }
}

/// Throws PlacementError if `status`, the result of one of hwloc's binding calls, shows a failure, unless the
/// machine has only one NUMA node with processors. Call it at once, because it reads errno.
void require_bound(int status, hwloc_topology_t topology, NumaId numa) {
  const int error = errno;
  if (status == 0) return;
  // Containers and sandboxes may refuse to bind. With only one NUMA node, the memory ends up there anyway.
  if (processor_nodes(topology).size() == 1) return;
  throw PlacementError(fmt::format("cannot bind memory to NUMA node {}: {}{}", numa, std::strerror(error),
                                   error == EPERM ? " (a container needs CAP_SYS_NICE)" : ""));
}

/// Throws PlacementError unless `bytes`, `others_bytes` and `spare_bytes` are all free together. This is
/// tested in advance, because the kernel returns no error if strictly bound memory does not fit: it kills a
/// process. `others_bytes` is what the other ranks may take before they next look at the free memory.
void require_room(const FreeMemory& free, std::size_t bytes, std::size_t others_bytes) {
  // The maximum keeps an absurdly large `bytes` from wrapping around to a small sum.
  const std::size_t needed = std::max(bytes, bytes + others_bytes + spare_bytes);
  if (const std::optional<Shortage> shortage = free.shortage(needed)) {
    throw PlacementError(fmt::format("{} of host memory is needed, and {} leaves only {}", size_text(needed),
                                     shortage->where, size_text(shortage->free_bytes)));
  }
}

/// Maps `bytes` of memory at an address that is a multiple of `alignment`, and asks for huge pages. To find
/// such an address, it maps `alignment` bytes too many, and unmaps the excess at both ends.
std::byte* map_aligned(std::size_t bytes, std::size_t alignment) {
  void* mapping =
      mmap(nullptr, bytes + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    throw PlacementError(
        fmt::format("cannot map {} of host memory: {}", size_text(bytes), std::strerror(errno)));
  }
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t head = rounded_up(address, alignment) - address;
  std::byte* aligned = static_cast<std::byte*>(mapping) + head;
  if (head > 0) munmap(mapping, head);
  munmap(aligned + bytes, alignment - head);
  madvise(aligned, bytes, MADV_HUGEPAGE);
  return aligned;
}

/// Makes the kernel allocate every page of the range, by writing a zero to it. `bytes` must be a multiple of
/// `mapping_grain_bytes`.
void touch(std::byte* data, std::size_t bytes) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE: Linux 5.14, absent from older headers
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  // The first loop is for speed: madvise allocates pages faster than writes do. It is called for 2 MiB at a
  // time, because it holds a kernel lock that CUDA needs while it starts.
  for (std::size_t offset = 0; offset < bytes; offset += mapping_grain_bytes) {
    // With huge pages, this write allocates all 2 MiB. Since Linux 6.4, a write does not take that lock.
    *static_cast<volatile std::byte*>(data + offset) = std::byte{0};
    madvise(data + offset, mapping_grain_bytes, populate_write);
  }
  // The second loop writes to every page, because some emulators ignore madvise.
  for (std::size_t offset = 0; offset < bytes; offset += page_bytes)
    *static_cast<volatile std::byte*>(data + offset) = std::byte{0};
}

/// Touches all pages on `plan.threads` threads, each of which repeatedly claims the next step of the buffer.
/// Before each step, `check_room` gets the number of bytes that are still untouched, and may throw.
void touch_all(std::byte* data, std::size_t bytes, const TouchPlan& plan,
               const std::function<void(std::size_t)>& check_room) {
  std::atomic<std::size_t> next{0};
  std::atomic<std::size_t> untouched{bytes};
  const auto touch_steps = [&] {
    while (true) {
      const std::size_t begin = next.fetch_add(plan.step_bytes);
      if (begin >= bytes) return;
      const std::size_t step = std::min(plan.step_bytes, bytes - begin);
      check_room(untouched);
      touch(data + begin, step);
      untouched -= step;
    }
  };
  std::vector<std::future<void>> other_threads;
  while (other_threads.size() + 1 < plan.threads) {  // The calling thread is one of them.
    // If no more threads can be started, the work is deferred and this thread does it.
    other_threads.push_back(std::async(std::launch::async | std::launch::deferred, touch_steps));
  }
  touch_steps();
  for (std::future<void>& thread : other_threads) thread.get();
}

}  // namespace

BoundMemory::BoundMemory(const Topology& topology, NumaId numa, std::size_t bytes, int ranks) : size_(bytes) {
  require_allowed(topology.handle(), numa);
  if (bytes == 0) return;
  const TouchPlan plan = plan_touch(bytes);
  const FreeMemory free(numa);
  // Every rank checks the free memory again before each step. So the others need room only for what they take
  // between two checks, and not for their whole buffers.
  const std::size_t others_bytes = (ranks - 1) * plan.unchecked_bytes;
  const auto check_room = [&](std::size_t untouched_bytes) {
    require_room(free, untouched_bytes, others_bytes);
  };
  check_room(bytes);
  const std::size_t mapped = rounded_up(bytes, mapping_grain_bytes);
  data_ = map_aligned(mapped, plan.huge_page_bytes);
  try {
    const Bitmap node = bitmap_of(numa);
    require_bound(
        hwloc_set_area_membind(topology.handle(), data_, mapped, node.get(), HWLOC_MEMBIND_BIND, strictly),
        topology.handle(), numa);
    touch_all(data_, mapped, plan, check_room);
  } catch (...) {
    munmap(data_, mapped);
    throw;
  }
}

BoundMemory::~BoundMemory() {
  if (data_ != nullptr) munmap(data_, rounded_up(size_, mapping_grain_bytes));
}

MemoryPolicy::MemoryPolicy(const Topology& topology, NumaId numa, std::size_t bytes, int ranks)
    : topology_(topology) {
  require_allowed(topology.handle(), numa);
  // This is the only check before the allocation, so the other ranks need room for their whole buffers.
  require_room(FreeMemory(numa), bytes, /*others_bytes=*/(ranks - 1) * bytes);
  const Bitmap node = bitmap_of(numa);
  require_bound(
      hwloc_set_membind(topology.handle(), node.get(), HWLOC_MEMBIND_BIND, strictly | HWLOC_MEMBIND_THREAD),
      topology.handle(), numa);
}

MemoryPolicy::~MemoryPolicy() {
  // The thread gets the system's default policy, and not whichever policy it had before.
  hwloc_set_membind(topology_.handle(), hwloc_topology_get_topology_nodeset(topology_.handle()),
                    HWLOC_MEMBIND_DEFAULT, HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_THREAD);
}

void volunteer_for_oom_killer() {
  constexpr int highest_score = 1000;
  std::ofstream("/proc/self/oom_score_adj") << highest_score;
}

}  // namespace linksurvey::hardware
