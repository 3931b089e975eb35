#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "linksurvey/hardware/topology.hpp"
#include "linksurvey/measure/round.hpp"

namespace linksurvey::host {

/// Measures the rate of host memory. One thread is bound to each allowed core of `cpu_numa`, and together
/// they read or write `bytes` of memory on `memory_numa`. Keep the object from round to round, because
/// setting the memory up takes longer than a window.
class MemoryTest {
 public:
  /// Sets up the memory and the threads, and leaves `spare_cores` of the cores idle. If `lent` is large
  /// enough, the test overwrites it instead of allocating memory. `lent` must then be page-aligned and on
  /// `memory_numa`.
  /// Throws StepError: `unavailable` or `misplaced`.
  MemoryTest(const hardware::Topology& topology, NumaId cpu_numa, NumaId memory_numa, std::uint64_t bytes,
             int spare_cores = 0, std::span<std::byte> lent = {});
  ~MemoryTest();

  /// Starts the threads on `read`, `write` or `write_nt`, with a pattern that depends on `serial`. They are
  /// busy from `starts_at` (monotonic_seconds) until `finish`.
  void start(Variant variant, std::uint32_t serial, double starts_at);

  /// Lets every thread run until after `closes_at`, then verifies the data. Each thread gives one timeline,
  /// in seconds from `opens_at`. Throws StepError: `data_corrupt`.
  measure::Outcome finish(double opens_at, double closes_at);

 private:
  struct Threads;
  std::unique_ptr<Threads> threads_;
};

}  // namespace linksurvey::host
