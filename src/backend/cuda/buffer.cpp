#include "buffer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "host_pattern.hpp"
#include "kernels.hpp"
#include "linksurvey/measure/device.hpp"

namespace linksurvey::cuda {
namespace {

/// Pins the memory, and returns a pointer that unpins and frees it in the end. If the driver refuses, this
/// frees the memory and returns null.
std::shared_ptr<void> register_with_driver(std::unique_ptr<hardware::BoundMemory> memory) {
  if (cudaHostRegister(memory->data(), memory->size(), cudaHostRegisterMapped) != cudaSuccess) {
    cudaGetLastError();  // Clear the error, or the next kernel launch would report it.
    return nullptr;
  }
  std::byte* data = memory->data();
  // The deleter owns the pages, so they are freed only after it has unregistered them.
  return {data, [pages = std::shared_ptr<hardware::BoundMemory>(std::move(memory))](void* address) {
            cudaHostUnregister(address);
          }};
}

}  // namespace

Buffer::Buffer(std::shared_ptr<void> owner, Region memory, std::size_t bytes, cudaStream_t stream)
    : owner_(std::move(owner)), memory_(memory), size_(bytes), stream_(stream) {
  // Each buffer has its own pattern, so that data from another GPU's buffer do not pass.
  pattern_.first_index = std::random_device()();
  if (memory.for_kernels != nullptr) mismatches_ = allocate_on_device(sizeof(Mismatches));
}

Buffer Buffer::on_device(std::size_t bytes, cudaStream_t stream) {
  DeviceMemory memory = allocate_on_device(bytes);
  // Copies and kernels use the same address for device memory.
  const Region region{memory.get(), memory.get()};
  return {std::move(memory), region, bytes, stream};
}

std::optional<Buffer> Buffer::registered(std::unique_ptr<hardware::BoundMemory> memory, cudaStream_t stream) {
  const std::size_t bytes = memory->size();
  std::shared_ptr<void> owner = register_with_driver(std::move(memory));
  if (!owner) return std::nullopt;
  return mapped(std::move(owner), bytes, stream);
}

Buffer Buffer::from_driver(const hardware::Topology& topology, NumaId numa, std::size_t bytes, int ranks,
                           KernelAccess access, cudaStream_t stream) {
  // While `policy` exists, the memory that this thread allocates comes from `numa`.
  const hardware::MemoryPolicy policy(topology, numa, bytes, ranks);
  void* data = nullptr;
  const unsigned flags = access == KernelAccess::allowed ? cudaHostAllocMapped : cudaHostAllocDefault;
  check_cuda(cudaHostAlloc(&data, bytes, flags), "pinning host memory");
  std::shared_ptr<void> owner(data, cudaFreeHost);
  if (access == KernelAccess::allowed) return mapped(std::move(owner), bytes, stream);
  return {std::move(owner), Region{static_cast<std::byte*>(data), /*for_kernels=*/nullptr}, bytes, stream};
}

Buffer Buffer::mapped(std::shared_ptr<void> owner, std::size_t bytes, cudaStream_t stream) {
  void* for_kernels = nullptr;
  check_cuda(cudaHostGetDevicePointer(&for_kernels, owner.get(), /*flags=*/0), "mapping host memory");
  const Region region{static_cast<std::byte*>(owner.get()), static_cast<std::byte*>(for_kernels)};
  return {std::move(owner), region, bytes, stream};
}

Buffer Buffer::pageable(const hardware::Topology& topology, NumaId numa, std::size_t bytes, int ranks) {
  auto memory = std::make_shared<hardware::BoundMemory>(topology, numa, bytes, ranks);
  const Region region{memory->data(), /*for_kernels=*/nullptr};
  return {std::move(memory), region, bytes, /*stream=*/nullptr};
}

bool Buffer::is_on(const hardware::Topology& topology, NumaId numa) const {
  return hardware::pages_are_on(topology, numa, memory_.for_copies, size_);
}

void Buffer::require_size(std::size_t bytes) const {
  if (bytes > size_)
    throw std::logic_error(fmt::format("a round needs {} bytes of a buffer that has only {}", bytes, size_));
}

Source Buffer::prepare_source(std::size_t bytes) {
  require_size(bytes + slack_bytes);
  if (intact_pattern_bytes_ < bytes + slack_bytes) fill(bytes + slack_bytes);
  constexpr std::size_t slack_pages = slack_bytes / page_bytes;
  const std::size_t offset = sources_given_++ % slack_pages * page_bytes;
  // The source starts `offset` bytes into the buffer, so the data that it holds start that far into the
  // buffer's pattern.
  Pattern pattern = pattern_;
  pattern.first_index += offset / sizeof(std::uint32_t);
  return {memory_ + offset, pattern};
}

Region Buffer::destination(std::size_t bytes) {
  require_size(bytes);
  destination_offset_ = size_ - bytes;
  intact_pattern_bytes_ = std::min(intact_pattern_bytes_, destination_offset_);
  return memory_ + destination_offset_;
}

std::span<std::byte> Buffer::scratch() {
  intact_pattern_bytes_ = 0;
  return {memory_.for_copies, size_};
}

void Buffer::verify(std::size_t bytes, Pattern expected, std::string_view transfer) {
  const Mismatches found = compare(memory_ + destination_offset_, bytes, expected);
  if (found.words == 0) return;
  intact_pattern_bytes_ = 0;  // The source itself may be wrong, so it is written again
  throw measure::StepError(Cause::data_corrupt,
                           fmt::format("{} of {} words were wrong after {}, the first near byte {}",
                                       found.words, (bytes + 3) / 4, transfer, found.first_offset));
}

void Buffer::fill(std::size_t bytes) {
  if (memory_.for_kernels != nullptr) {
    check_cuda(launch_fill(memory_.for_kernels, bytes, pattern_, stream_), "writing the pattern");
    synchronise(stream_);
  } else {
    fill_on_host(memory_.for_copies, bytes, pattern_);
  }
  intact_pattern_bytes_ = bytes;
}

Mismatches Buffer::compare(Region region, std::size_t bytes, Pattern expected) {
  if (region.for_kernels == nullptr) return check_on_host(region.for_copies, bytes, expected);
  Mismatches found;
  auto* on_device = reinterpret_cast<Mismatches*>(mismatches_.get());
  // Reset the counters on the GPU, let the kernel add to them, and read them back.
  copy_async(on_device, &found, sizeof(found), stream_);
  check_cuda(launch_check(region.for_kernels, bytes, expected, on_device, stream_), "verifying the data");
  copy_async(&found, on_device, sizeof(found), stream_);
  synchronise(stream_);
  return found;
}

}  // namespace linksurvey::cuda
