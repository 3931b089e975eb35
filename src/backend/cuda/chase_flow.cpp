#include "chase_flow.hpp"

#include <fmt/format.h>

#include <numeric>

#include "linksurvey/measure/device.hpp"
#include "linksurvey/model/test_spec.hpp"

namespace linksurvey::cuda {
namespace {

/// The chain has one entry in each of the GPU's cache lines, which are 128 bytes long.
constexpr std::uint64_t stride_words = 128 / sizeof(std::uint64_t);
/// One launch makes this many reads. They take over a millisecond, so the few microseconds of the launch do
/// not matter.
constexpr unsigned reads_per_unit = 1024;
constexpr std::size_t queue_depth = 4;

}  // namespace

unsigned step_between_multiprocessors(unsigned multiprocessors) {
  constexpr unsigned least_step = 37;
  unsigned step = least_step;
  while (std::gcd(step, multiprocessors) != 1) ++step;
  return step;
}

ChaseFlow::ChaseFlow(Buffer& host, std::size_t bytes, int multiprocessors, cudaStream_t stream)
    : position_(allocate_on_device(sizeof(std::uint64_t))),
      multiprocessors_(multiprocessors),
      step_(step_between_multiprocessors(multiprocessors_)),
      stream_(stream) {
  const Region region = host.destination(bytes);
  chain_ = {reinterpret_cast<const std::uint64_t*>(region.for_kernels), bytes / sizeof(std::uint64_t),
            reinterpret_cast<std::uint64_t*>(position_.get())};
  auto* words = reinterpret_cast<std::uint64_t*>(region.for_copies);
  for (std::uint64_t index = 0; index < chain_.words; index += stride_words)
    words[index] = (index + stride_words) % chain_.words;
  // Set the position to the second entry, whose index is `stride_words`. If the chase started at index 0, a
  // buffer of zeros would look like a valid chain.
  copy_async(chain_.position, &stride_words, sizeof(stride_words), stream_);
  synchronise(stream_);
}

Flow::Shape ChaseFlow::shape() const {
  return {
      {Direction::none}, static_cast<std::size_t>(reads_per_unit * chase_read_bytes), queue_depth, stream_};
}

void ChaseFlow::enqueue_unit() {
  // The launch has as many blocks as the GPU has multiprocessors, and only the chosen block reads.
  const auto chosen = static_cast<unsigned>(units_++ * step_ % multiprocessors_);
  check_cuda(launch_chase(chain_, reads_per_unit, multiprocessors_, chosen, stream_), "launching the chase");
}

void ChaseFlow::verify() {
  std::uint64_t reached = 0;
  copy_async(&reached, chain_.position, sizeof(reached), stream_);
  synchronise(stream_);
  // The chase began at entry 1, and each read has moved it one entry further round the chain.
  const std::uint64_t expected = (1 + units_ * reads_per_unit) * stride_words % chain_.words;
  if (reached == expected) return;
  throw measure::StepError(Cause::data_corrupt,
                           fmt::format("a chain of reads ended at word {}, not {}", reached, expected));
}

}  // namespace linksurvey::cuda
