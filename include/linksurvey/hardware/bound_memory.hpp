#pragma once

#include <cstddef>
#include <stdexcept>

#include "linksurvey/hardware/topology.hpp"

namespace linksurvey::hardware {

/// Says that memory or a thread cannot be put where it was asked for. For example, the job may not use that
/// NUMA node, or too little memory is free.
class PlacementError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Owns memory that is strictly bound to one NUMA node, on huge pages where the kernel gives them. The
/// constructor writes to every page, so that the kernel has really allocated it.
class BoundMemory {
 public:
  /// Allocates `bytes` on `numa`, or throws PlacementError. `ranks` is the number of processes, this one
  /// included, that each allocate as much at the same time. The check of the free memory allows for them.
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
  /// Binds the thread's allocations to `numa`, and allocates nothing itself. Throws PlacementError if binding
  /// fails, or if there is no room for `ranks` processes to allocate `bytes` each.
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
