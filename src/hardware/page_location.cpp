#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "linksurvey/hardware/bound_memory.hpp"
#include "numa_map.hpp"

namespace linksurvey::hardware {
namespace {

constexpr int nowhere = -1;

/// The addresses of evenly spaced pages of a buffer, including its first and last. A large buffer gives about
/// a thousand, which in 1 GiB is enough to hit every huge page. `bytes` must not be 0.
std::vector<void*> sample_pages(const void* data, std::size_t bytes) {
  constexpr std::size_t wanted_samples = 1024;
  const auto page_bytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t offset_in_page = reinterpret_cast<std::uintptr_t>(data) % page_bytes;
  std::byte* first = const_cast<std::byte*>(static_cast<const std::byte*>(data)) - offset_in_page;
  const std::size_t pages = (offset_in_page + bytes + page_bytes - 1) / page_bytes;
  // The `| 1U` makes the stride odd. If the pages alternate between two NUMA nodes, an even stride would see
  // only one of the two.
  const std::size_t stride = (pages / wanted_samples) | 1U;
  std::vector<void*> samples;
  for (std::size_t page = 0; page < pages - 1; page += stride) samples.push_back(first + page * page_bytes);
  samples.push_back(first + (pages - 1) * page_bytes);
  return samples;
}

/// The NUMA node of one page, or `nowhere`. get_mempolicy would allocate an untouched page, so it is asked
/// only about a page that is in memory.
int node_of_page(void* page) {
  unsigned char resident = 0;
  if (mincore(page, 1, &resident) != 0 || (resident & 1U) == 0) return nowhere;
  int node = nowhere;
  if (syscall(SYS_get_mempolicy, &node, nullptr, 0UL, page, MPOL_F_NODE | MPOL_F_ADDR) != 0) return nowhere;
  return node;
}

/// The NUMA node of each page, which is negative if the page is untouched or the kernel does not say. hwloc's
/// own call is not used, because it asks about every page and silently skips such pages.
std::vector<int> nodes_of_pages(const std::vector<void*>& pages) {
  std::vector<int> nodes(pages.size(), nowhere);
  // Without target nodes, move_pages only says where the pages are. Docker refuses it even where it allows
  // binding, and each page is then asked for by itself.
  if (syscall(SYS_move_pages, 0, pages.size(), pages.data(), nullptr, nodes.data(), 0) != 0) {
    std::ranges::transform(pages, nodes.begin(), node_of_page);
  }
  return nodes;
}

}  // namespace

bool pages_are_on(const Topology& topology, NumaId numa, const void* data, std::size_t bytes) {
  if (bytes == 0) return true;
  const std::vector<hwloc_obj_t> nodes = processor_nodes(topology.handle());
  const bool is_only_node = nodes.size() == 1 && static_cast<int>(nodes.front()->os_index) == numa;
  return std::ranges::all_of(nodes_of_pages(sample_pages(data, bytes)), [&](int node) {
    // A page whose place is unknown counts as right only if the machine has no other node.
    if (node < 0) return is_only_node;
    return node == numa;
  });
}

}  // namespace linksurvey::hardware
