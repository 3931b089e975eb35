#pragma once

#include <cstddef>
#include <stdexcept>

#include "linksurvey/hardware/topology.hpp"

namespace linksurvey::hardware {

/// The allocation does not allow that NUMA node, or the node has too little memory free.
class PlacementError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Owns memory that is strictly bound to one NUMA node, on huge pages where the kernel gives them. The
/// constructor writes to every page, so that the kernel has really allocated it.
class BoundMemory {
 public:
  /// `ranks` processes, this one included, each take `bytes` at the same time. Throws PlacementError.
  BoundMemory(const Topology& topology, NumaId numa, std::size_t bytes, int ranks = 1);
  BoundMemory(const BoundMemory&) = delete;
  BoundMemory& operator=(const BoundMemory&) = delete;
  ~BoundMemory();

  std::byte* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

/// Asks the kernel whether the buffer is on that NUMA node. Of a large buffer, only one or two thousand
/// evenly spaced pages are tested. A page that is untouched, or whose place the kernel does not tell, gives
/// false, unless `numa` is the only NUMA node with processors.
bool pages_are_on(const Topology& topology, NumaId numa, const void* data, std::size_t bytes);

/// While it lives, whatever the calling thread allocates is bound to one NUMA node.
class MemoryPolicy {
 public:
  /// Each of `ranks` processes is about to take `bytes` in one call. Throws PlacementError.
  MemoryPolicy(const Topology& topology, NumaId numa, std::size_t bytes, int ranks = 1);
  MemoryPolicy(const MemoryPolicy&) = delete;
  MemoryPolicy& operator=(const MemoryPolicy&) = delete;
  ~MemoryPolicy();

 private:
  const Topology& topology_;
};

/// Asks the kernel to kill this process first if memory runs out, so that a survey never gets another program
/// killed.
void volunteer_for_oom_killer();

}  // namespace linksurvey::hardware
