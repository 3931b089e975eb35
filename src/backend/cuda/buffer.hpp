#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "linksurvey/hardware/bound_memory.hpp"
#include "pattern.hpp"
#include "runtime.hpp"

namespace linksurvey::cuda {

/// Two addresses of the same memory: one for copies and for the processor, and one for kernels.
/// `for_kernels` is null if no kernel may touch the memory.
struct Region {
  std::byte* for_copies = nullptr;
  std::byte* for_kernels = nullptr;

  Region operator+(std::size_t offset) const {
    return {for_copies + offset, for_kernels == nullptr ? nullptr : for_kernels + offset};
  }
};

/// The memory that a copy reads, and the test data that it holds.
struct Source {
  Region region;
  Pattern pattern;
};

/// Whether kernels may touch a host buffer. If not, the processor fills and checks it. Confidential mode
/// needs `forbidden`, because there the driver may move a page to the GPU when a kernel touches it. An upload
/// from that page would then be a copy inside the GPU.
enum class KernelAccess { allowed, forbidden };

/// Device, pinned or pageable memory. Its front is the source of copies, and holds known test data (see
/// `Pattern`). Its back is their destination. The buffer remembers how much of the pattern is intact, because
/// writing it takes as long as a copy.
class Buffer {
 public:
  static Buffer on_device(std::size_t bytes, cudaStream_t stream);
  /// Pins `memory` by registering it with the driver. Returns nothing if the driver refuses.
  static std::optional<Buffer> registered(std::unique_ptr<hardware::BoundMemory> memory, cudaStream_t stream);
  /// Lets the driver allocate pinned memory on `numa`. `ranks` processes each take `bytes` at the same time.
  static Buffer from_driver(const hardware::Topology& topology, NumaId numa, std::size_t bytes, int ranks,
                            KernelAccess access, cudaStream_t stream);
  /// Allocates host memory on `numa` that is not pinned, and that kernels cannot touch.
  static Buffer pageable(const hardware::Topology& topology, NumaId numa, std::size_t bytes, int ranks = 1);

  std::size_t size() const { return size_; }
  std::span<const std::byte> host_bytes() const { return {memory_.for_copies, size_}; }
  /// For host memory: whether Linux confirms that its pages are on that NUMA node.
  bool is_on(const hardware::Topology& topology, NumaId numa) const;

  /// A buffer must be this much larger than its largest source, because `prepare_source` varies the start.
  static constexpr std::size_t slack_bytes = std::size_t{2} << 20U;

  /// Returns `bytes` near the front of the buffer, after writing the pattern there if it is not intact. Each
  /// call starts one page further in, and wraps around after `slack_bytes`. So if a copy never ran, its
  /// destination still holds the data of an earlier source, and fails the check.
  Source prepare_source(std::size_t bytes);

  /// Returns the last `bytes` of the buffer, for the caller to overwrite. It remembers that place for
  /// `verify`, and no longer counts any pattern there as intact.
  Region destination(std::size_t bytes);

  /// Lends all of a host buffer to the processors, which may overwrite it until the next call of
  /// `prepare_source` or `destination`.
  std::span<std::byte> scratch();

  /// Compares the first `bytes` of the latest `destination` with `expected`. If they differ, it throws
  /// StepError(data_corrupt). `transfer` names the work in that message, such as "h2d copies".
  void verify(std::size_t bytes, Pattern expected, std::string_view transfer);

 private:
  Buffer(std::shared_ptr<void> owner, Region memory, std::size_t bytes, cudaStream_t stream);
  /// Makes a buffer of pinned host memory, and looks up the address at which kernels see it.
  static Buffer mapped(std::shared_ptr<void> owner, std::size_t bytes, cudaStream_t stream);
  /// Throws std::logic_error if the buffer is smaller than `bytes`.
  void require_size(std::size_t bytes) const;
  /// Writes the pattern to the first `bytes`. A kernel does so if it may, and otherwise the processors.
  void fill(std::size_t bytes);
  /// Finds the words that differ from `expected`. A kernel does so if it may, and otherwise the processors.
  Mismatches compare(Region region, std::size_t bytes, Pattern expected);

  std::shared_ptr<void> owner_;  ///< Frees the memory
  Region memory_;
  std::size_t size_;
  cudaStream_t stream_;
  DeviceMemory mismatches_;  ///< Where the check kernel writes its result
  Pattern pattern_;
  std::size_t intact_pattern_bytes_ = 0;
  std::size_t sources_given_ = 0;
  std::size_t destination_offset_ = 0;
};

}  // namespace linksurvey::cuda
