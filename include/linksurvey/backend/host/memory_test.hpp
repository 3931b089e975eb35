#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "linksurvey/hardware/topology.hpp"
#include "linksurvey/measure/round.hpp"

namespace linksurvey::host {

/// One bound thread on each allowed core of `cpu_numa`, streaming through `bytes` of memory on `memory_numa`.
/// Kept from round to round, because touching the memory costs more than a window.
class MemoryTest {
 public:
  /// Leaves `spare_cores` of the cores idle. It overwrites `lent`, which must be page-aligned memory on
  /// `memory_numa`, if that is large enough, and otherwise takes memory of its own.
  /// Throws StepError: `unavailable` or `misplaced`.
  MemoryTest(const hardware::Topology& topology, NumaId cpu_numa, NumaId memory_numa, std::uint64_t bytes,
             int spare_cores = 0, std::span<std::byte> lent = {});
  ~MemoryTest();

  /// Starts the threads on `read`, `write` or `write_nt`, with a pattern that depends on `serial`. They are
  /// busy from `starts_at` (monotonic_seconds) until `finish`.
  void start(Variant variant, std::uint32_t serial, double starts_at);

  /// Lets every thread run until after `closes_at`, then verifies. One timeline a thread, counted from
  /// `opens_at`. Throws StepError: `data_corrupt`.
  measure::Outcome finish(double opens_at, double closes_at);

 private:
  struct Threads;
  std::unique_ptr<Threads> threads_;
};

}  // namespace linksurvey::host
