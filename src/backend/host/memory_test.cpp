#include "linksurvey/backend/host/memory_test.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>
#include <optional>
#include <utility>

#include "linksurvey/hardware/bound_memory.hpp"
#include "linksurvey/measure/device.hpp"
#include "linksurvey/measure/stalls.hpp"
#include "linksurvey/support/clock.hpp"
#include "linksurvey/support/units.hpp"
#include "memory_share.hpp"
#include "stream_worker.hpp"

namespace linksurvey::host {
namespace {

/// Two special times for the threads to stop at.
constexpr double never = std::numeric_limits<double>::infinity();
constexpr double at_once = -std::numeric_limits<double>::infinity();

/// Returns the cores that get a thread: all allowed cores of the NUMA node except the first `spare_cores`.
/// Throws StepError if that leaves none.
std::vector<int> streaming_cores(const hardware::Topology& topology, NumaId numa, int spare_cores) {
  std::vector<int> cores = topology.allowed_cores(numa);
  if (std::ssize(cores) <= spare_cores) {
    throw measure::StepError(Cause::unavailable, fmt::format("the allocation has no {}core on NUMA node {}",
                                                             cores.empty() ? "" : "further ", numa));
  }
  cores.erase(cores.begin(), cores.begin() + std::max(spare_cores, 0));
  return cores;
}

/// Returns the size of a unit, which is the block that a thread reads or writes between two looks at the
/// clock. It is made smaller than usual if `bytes` would not give each thread one.
std::size_t unit_bytes_for(std::uint64_t bytes, std::size_t threads) {
  // A unit should take a few tenths of a millisecond. A core streams 10 to 20 GB/s if few others are busy,
  // and 3 to 8 GB/s if many are.
  const bool has_few_threads = threads <= 8;
  const std::uint64_t usual_unit = has_few_threads ? 4 * mib : 2 * mib;
  const std::uint64_t unit = std::min(usual_unit, std::bit_floor(bytes / threads));
  return std::max<std::size_t>(unit, kernel_grain_bytes);
}

/// Waits for all tasks, and only then throws the first error among them, because a task that still runs uses
/// the caller's data.
void wait_for_all(std::vector<std::future<void>> tasks) {
  for (const std::future<void>& task : tasks) task.wait();
  for (std::future<void>& task : tasks) task.get();
}

}  // namespace

/// The memory of a test, and the threads that read or write it.
struct MemoryTest::Threads {
  /// One thread, with its share of the memory and its times. It is aligned, so that no two threads write to
  /// one cache line.
  struct alignas(128) Stream {
    Stream(std::span<std::uint64_t> words, std::size_t unit_bytes, const Kernels& kernels)
        : share(words, unit_bytes, kernels), timeline{.unit_bytes = static_cast<double>(unit_bytes)} {}

    MemoryShare share;
    measure::Timeline timeline;  ///< In monotonic_seconds
    StreamWorker worker;
  };

  /// Takes `lent` as the memory, or allocates some if that is too small. It then starts a thread on each
  /// core, and waits until each has filled its share. `bytes` is rounded up to whole units, at least one a
  /// thread.
  Threads(const hardware::Topology& topology, const std::vector<int>& cores, NumaId memory_numa,
          std::uint64_t bytes, std::span<std::byte> lent)
      : unit_bytes(unit_bytes_for(bytes, cores.size())),
        units(std::max((bytes + unit_bytes - 1) / unit_bytes, cores.size())),
        memory(lent.data()) {
    const std::size_t needed_bytes = units * unit_bytes;
    if (lent.size() < needed_bytes) memory = own_memory.emplace(topology, memory_numa, needed_bytes).data();
    if (!hardware::pages_are_on(topology, memory_numa, memory, needed_bytes)) {
      throw measure::StepError(Cause::misplaced,
                               fmt::format("the pages are not all on NUMA node {}", memory_numa));
    }
    const Kernels kernels = supported_kernels().front();  // Those with the widest vectors
    std::vector<std::future<void>> preparing;
    for (std::size_t thread = 0; thread < cores.size(); ++thread) {
      Stream& stream = streams.emplace_back(share_of(thread, cores.size()), unit_bytes, kernels);
      preparing.push_back(stream.worker.post([&topology, &stream, cpu = cores[thread]] {
        topology.bind_thread_to_cpu(cpu);
        stream.share.fill();
      }));
    }
    wait_for_all(std::move(preparing));
  }

  /// Tells any running threads to stop. The destructors of `streams` then wait for them.
  ~Threads() { stops_after = at_once; }

  /// Returns one thread's part of the memory, in whole units. With 10 units, 3 threads get 3, 3 and 4.
  std::span<std::uint64_t> share_of(std::size_t thread, std::size_t threads) const {
    const auto boundary = [&](std::size_t index) {
      return reinterpret_cast<std::uint64_t*>(memory + units * index / threads * unit_bytes);
    };
    return {boundary(thread), boundary(thread + 1)};
  }

  /// Does one thread's work for a round. From just before `starts_at`, it reads or writes unit after unit and
  /// notes when each ended, until one ends after `stops_after`. It then verifies the data.
  void run(Stream& stream, Variant variant, std::uint32_t serial, double starts_at) const {
    // A core that has slept wakes late and at a low clock, so the threads start a little early.
    constexpr double head_start_seconds = 1e-3;
    constexpr std::size_t usual_unit_count = 4096;
    std::vector<double>& ends = stream.timeline.ends;
    ends.clear();
    ends.reserve(usual_unit_count);
    const double seconds_to_wait = starts_at - head_start_seconds - monotonic_seconds();
    if (seconds_to_wait > 0) sleep_seconds(seconds_to_wait);

    stream.timeline.start = monotonic_seconds();
    do {
      stream.share.step(variant, serial);
      ends.push_back(monotonic_seconds());
    } while (ends.back() <= stops_after.load(std::memory_order_relaxed));
    stream.share.verify();
  }

  /// Tells each thread to stop once a unit ends after `time`, and waits for all. It throws what a thread
  /// threw.
  void stop_after(double time) {
    stops_after = time;
    wait_for_all(std::exchange(running, {}));
  }

  std::size_t unit_bytes;
  std::size_t units;
  std::optional<hardware::BoundMemory> own_memory;
  std::byte* memory;
  std::atomic<double> stops_after{never};
  std::vector<std::future<void>> running;
  std::deque<Stream> streams;  ///< Last, so that the threads end before what they use
};

MemoryTest::MemoryTest(const hardware::Topology& topology, NumaId cpu_numa, NumaId memory_numa,
                       std::uint64_t bytes, int spare_cores, std::span<std::byte> lent) {
  const std::vector<int> cores = streaming_cores(topology, cpu_numa, spare_cores);
  try {
    threads_ = std::make_unique<Threads>(topology, cores, memory_numa, bytes, lent);
  } catch (const hardware::PlacementError& error) {
    throw measure::StepError(Cause::unavailable, error.what());
  } catch (const std::system_error& error) {
    throw measure::StepError(Cause::unavailable,
                             fmt::format("cannot start {} threads: {}", cores.size(), error.what()));
  }
}

MemoryTest::~MemoryTest() = default;

void MemoryTest::start(Variant variant, std::uint32_t serial, double starts_at) {
  if (variant != Variant::read && variant != Variant::write && variant != Variant::write_nt) {
    throw std::invalid_argument(fmt::format("host-memory has no variant '{}'", name_of(variant)));
  }
  // If the last round failed elsewhere, `finish` was not called and its threads still run. Stop them first.
  threads_->stop_after(at_once);
  threads_->stops_after = never;
  for (Threads::Stream& stream : threads_->streams) {
    threads_->running.push_back(
        stream.worker.post([threads = threads_.get(), &stream, variant, serial, starts_at] {
          threads->run(stream, variant, serial, starts_at);
        }));
  }
}

measure::Outcome MemoryTest::finish(double opens_at, double closes_at) {
  if (threads_->running.empty()) throw std::logic_error("a memory test was finished before it was started");
  threads_->stop_after(closes_at);
  measure::Outcome outcome;
  for (const Threads::Stream& stream : threads_->streams) {
    measure::Timeline& timeline = outcome.timelines.emplace_back(stream.timeline);
    // The threads noted monotonic_seconds, and an outcome counts from the opening of the window.
    timeline.start -= opens_at;
    for (double& end : timeline.ends) end -= opens_at;
  }
  outcome.stalls = measure::stalls_of_threads(outcome.timelines);
  return outcome;
}

}  // namespace linksurvey::host
