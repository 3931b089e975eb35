#include "linksurvey/hardware/bound_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <future>

#include "free_memory.hpp"
#include "hwloc_support.hpp"
#include "linksurvey/support/units.hpp"
#include "numa_map.hpp"

namespace linksurvey::hardware {
namespace {

constexpr std::size_t huge_page_bytes = 2 * mib;
constexpr int strictly = HWLOC_MEMBIND_STRICT | HWLOC_MEMBIND_BYNODESET;

std::size_t whole_huge_pages(std::size_t bytes) {
  return (bytes + huge_page_bytes - 1) / huge_page_bytes * huge_page_bytes;
}

void require_allowed(hwloc_topology_t topology, NumaId numa) {
  if (hwloc_get_numanode_obj_by_os_index(topology, numa) == nullptr) {
    throw PlacementError(fmt::format("this machine has no NUMA node {}", numa));
  }
  if (hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology), numa) == 0) {
    throw PlacementError(fmt::format("the memory of NUMA node {} is outside the allocation", numa));
  }
}

/// Containers and sandboxes may refuse to bind. With one node, memory ends up there anyway.
void require_bound(int status, hwloc_topology_t topology, NumaId numa) {
  const int error = errno;
  if (status == 0 || processor_nodes(topology).size() == 1) return;
  throw PlacementError(fmt::format("cannot bind memory to NUMA node {}: {}{}", numa, std::strerror(error),
                                   error == EPERM ? " (a container needs CAP_SYS_NICE)" : ""));
}

/// Strictly bound memory that does not fit brings the OOM killer, not an error.
void require_room(NumaId numa, std::size_t bytes) {
  constexpr std::size_t spare_bytes = 128 * mib;
  const std::size_t needed = std::max(bytes, bytes + spare_bytes);
  if (const std::optional<Shortage> shortage = find_shortage(numa, needed)) {
    throw PlacementError(fmt::format("{} of host memory is needed, and {} leaves only {}", size_text(needed),
                                     shortage->where, size_text(shortage->free_bytes)));
  }
}

std::byte* map_aligned(std::size_t bytes) {
  void* mapping =
      mmap(nullptr, bytes + huge_page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) {
    throw PlacementError(
        fmt::format("cannot map {} of host memory: {}", size_text(bytes), std::strerror(errno)));
  }
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t head = whole_huge_pages(address) - address;
  std::byte* aligned = static_cast<std::byte*>(mapping) + head;
  if (head > 0) munmap(mapping, head);
  munmap(aligned + bytes, huge_page_bytes - head);
  madvise(aligned, bytes, MADV_HUGEPAGE);
  return aligned;
}

// One huge page a call: the call holds the address space's lock, which CUDA needs while it starts.
void touch_huge_page(std::byte* page) {
  constexpr int populate_write = 23;  // MADV_POPULATE_WRITE: Linux 5.14, absent from older headers
  if (madvise(page, huge_page_bytes, populate_write) == 0) return;
  const auto small_page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  for (std::size_t offset = 0; offset < huge_page_bytes; offset += small_page_bytes) {
    *static_cast<volatile std::byte*>(page + offset) = std::byte{0};
  }
}

/// The node's other ranks take their memory at the same time, so the room is checked again at every step.
void touch_all(std::byte* data, std::size_t bytes, NumaId numa) {
  constexpr std::size_t step_bytes = 16 * mib;
  constexpr std::size_t max_threads = 8;
  std::atomic<std::size_t> next{0};
  const auto touch_steps = [&] {
    for (std::size_t begin = 0; (begin = next.fetch_add(step_bytes)) < bytes;) {
      if (begin > 0) require_room(numa, bytes - begin);
      const std::size_t end = std::min(begin + step_bytes, bytes);
      for (std::size_t offset = begin; offset < end; offset += huge_page_bytes)
        touch_huge_page(data + offset);
    }
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min(max_threads, bytes / step_bytes)) {
    // Deferred only where no more threads can be started.
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, touch_steps));
  }
  touch_steps();
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace

BoundMemory::BoundMemory(const Topology& topology, NumaId numa, std::size_t bytes) : size_(bytes) {
  require_allowed(topology.handle(), numa);
  if (bytes == 0) return;
  require_room(numa, bytes);
  const std::size_t mapped = whole_huge_pages(bytes);
  data_ = map_aligned(mapped);
  try {
    const Bitmap node = bitmap_of(numa);
    require_bound(
        hwloc_set_area_membind(topology.handle(), data_, mapped, node.get(), HWLOC_MEMBIND_BIND, strictly),
        topology.handle(), numa);
    touch_all(data_, mapped, numa);
  } catch (...) {
    munmap(data_, mapped);
    throw;
  }
}

BoundMemory::~BoundMemory() {
  if (data_ != nullptr) munmap(data_, whole_huge_pages(size_));
}

MemoryPolicy::MemoryPolicy(const Topology& topology, NumaId numa) : topology_(topology) {
  require_allowed(topology.handle(), numa);
  const Bitmap node = bitmap_of(numa);
  require_bound(
      hwloc_set_membind(topology.handle(), node.get(), HWLOC_MEMBIND_BIND, strictly | HWLOC_MEMBIND_THREAD),
      topology.handle(), numa);
}

MemoryPolicy::~MemoryPolicy() {
  hwloc_set_membind(topology_.handle(), hwloc_topology_get_topology_nodeset(topology_.handle()),
                    HWLOC_MEMBIND_DEFAULT, HWLOC_MEMBIND_BYNODESET | HWLOC_MEMBIND_THREAD);
}

}  // namespace linksurvey::hardware
