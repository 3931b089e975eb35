#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "linksurvey/hardware/bound_memory.hpp"
#include "pattern.hpp"
#include "runtime.hpp"

namespace linksurvey::cuda {

/// The address of some memory for copies, and for kernels. The second is null if no kernel may touch it.
struct Region {
  std::byte* for_copies = nullptr;
  std::byte* for_kernels = nullptr;

  Region operator+(std::size_t offset) const {
    return {for_copies + offset, for_kernels == nullptr ? nullptr : for_kernels + offset};
  }
};

struct Source {
  Region region;
  Pattern pattern;
};

/// In confidential mode, the driver may move a page of host memory to the GPU when a kernel touches it. An
/// upload from that page would then be a copy inside the GPU. The processor fills and checks such a buffer.
enum class KernelAccess { allowed, forbidden };

/// Device, pinned or pageable memory. Its front is the source of copies, and holds a known pattern. Its back
/// is their destination. The buffer remembers how much of the pattern is intact, because writing it takes as
/// long as a copy.
class Buffer {
 public:
  static Buffer on_device(std::size_t bytes, cudaStream_t stream);
  /// Returns nothing if the driver cannot pin memory that it did not allocate.
  static std::optional<Buffer> registered(std::unique_ptr<hardware::BoundMemory> memory, cudaStream_t stream);
  /// Pinned by cudaHostAlloc, while `ranks` processes do the same.
  static Buffer from_driver(const hardware::Topology& topology, NumaId numa, std::size_t bytes, int ranks,
                            KernelAccess access, cudaStream_t stream);
  static Buffer pageable(const hardware::Topology& topology, NumaId numa, std::size_t bytes, int ranks = 1);

  std::size_t size() const { return size_; }
  std::span<const std::byte> host_bytes() const { return {memory_.for_copies, size_}; }
  /// For host memory: whether the kernel confirms that its pages are on that NUMA node.
  bool is_on(const hardware::Topology& topology, NumaId numa) const;

  /// A buffer must be this much larger than its largest source, to allow for the offset below.
  static constexpr std::size_t slack_bytes = std::size_t{2} << 20U;

  /// Each call gives a source that starts one page further into the pattern. If a copy never ran, its
  /// destination still holds the data of an earlier source, and so fails the check.
  Source source(std::size_t bytes);

  Region destination(std::size_t bytes);

  /// Lends all of a host buffer to the processors, which may overwrite it until the next call of `source` or
  /// `destination`.
  std::span<std::byte> scratch();

  /// Checks the first `bytes` of the destination that was lent last. Throws StepError(data_corrupt).
  void verify(std::size_t bytes, Pattern expected, std::string_view transfer);

 private:
  Buffer(std::shared_ptr<void> owner, Region memory, std::size_t bytes, cudaStream_t stream);
  static Buffer mapped(std::shared_ptr<void> owner, std::size_t bytes, cudaStream_t stream);
  void require_size(std::size_t bytes) const;
  void fill(std::size_t bytes);
  Mismatches compare(Region region, std::size_t bytes, Pattern expected);

  std::shared_ptr<void> owner_;
  Region memory_;
  std::size_t size_;
  cudaStream_t stream_;
  DeviceMemory mismatches_;
  Pattern pattern_;
  std::size_t patterned_to_ = 0;
  std::size_t sources_given_ = 0;
  std::size_t lent_from_ = 0;
};

}  // namespace linksurvey::cuda
