#include "copy_flow.hpp"

#include <algorithm>

#include "kernels.hpp"
#include "linksurvey/model/test_spec.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::cuda {
namespace {

/// Returns how many copies are timed as one unit, because an event after every short copy would slow them
/// down. Over the link a unit is 16 MiB, but from 1 to 64 copies: copies of 1 MiB go 16 at a time.
std::size_t copies_per_unit_for(const CopyFlow::Spec& spec) {
  constexpr std::size_t copies_inside_gpu = 4;
  constexpr std::size_t wanted_unit_bytes = 16 * mib;
  constexpr std::size_t max_copies = 64;
  if (spec.direction == Direction::d2d) return copies_inside_gpu;
  return std::clamp<std::size_t>(wanted_unit_bytes / spec.copy_bytes, 1, max_copies);
}

}  // namespace

CopyFlow::CopyFlow(Buffer& from, Buffer& to, const Spec& spec)
    : spec_(spec),
      to_(to),
      source_(from.prepare_source(spec.span_bytes)),
      destination_(to.destination(spec.span_bytes)),
      rotation_(spec.span_bytes, spec.copy_bytes),
      copies_per_unit_(copies_per_unit_for(spec)) {}

Flow::Shape CopyFlow::shape() const {
  // Several milliseconds of copies are queued, so that the link stays busy if the thread that queues them
  // loses its core briefly. Long copies need fewer units for that.
  constexpr std::size_t usual_queue_depth = 8;
  constexpr std::size_t long_copy_queue_depth = 3;
  const bool long_copies = spec_.direction != Direction::d2d && spec_.copy_bytes > 128 * mib;
  return {{spec_.direction},
          spec_.copy_bytes * copies_per_unit_,
          long_copies ? long_copy_queue_depth : usual_queue_depth,
          spec_.stream};
}

CopyFlow::Copy CopyFlow::next_copy() {
  const std::size_t offset = rotation_.next_offset();
  return {destination_ + offset, source_.region + offset};
}

void CopyFlow::enqueue_unit() {
  for (std::size_t copy = 0; copy < copies_per_unit_; ++copy) {
    const auto [to, from] = next_copy();
    if (spec_.mover == Mover::copy_engine) {
      copy_async(to.for_copies, from.for_copies, spec_.copy_bytes, spec_.stream);
    } else {
      const auto launch = spec_.mover == Mover::float3_kernel ? launch_float3_copy : launch_coalesced_copy;
      check_cuda(launch(to.for_kernels, from.for_kernels, spec_.copy_bytes, spec_.stream),
                 "launching a copy kernel");
    }
  }
}

void CopyFlow::verify() {
  to_.verify(rotation_.touched_bytes(), source_.pattern, std::string(name_of(spec_.direction)) + " copies");
}

KernelDuplexFlow::KernelDuplexFlow(Buffer& host, Buffer& device, const CopyFlow::Spec& upload,
                                   const CopyFlow::Spec& download)
    : copy_bytes_(upload.copy_bytes),
      stream_(upload.stream),
      upload_(host, device, upload),
      download_(device, host, download) {}

Flow::Shape KernelDuplexFlow::shape() const {
  constexpr std::size_t queue_depth = 3;
  return {{Direction::h2d, Direction::d2h}, copy_bytes_ * kernel_duplex_repeats, queue_depth, stream_};
}

void KernelDuplexFlow::enqueue_unit() {
  // The two flows only supply the addresses and verify the data. One kernel makes both copies.
  const CopyFlow::Copy up = upload_.next_copy();
  const CopyFlow::Copy down = download_.next_copy();
  check_cuda(launch_two_copies({up.to.for_kernels, up.from.for_kernels},
                               {down.to.for_kernels, down.from.for_kernels}, copy_bytes_,
                               kernel_duplex_repeats, stream_),
             "launching a copy kernel");
}

void KernelDuplexFlow::verify() {
  upload_.verify();
  download_.verify();
}

}  // namespace linksurvey::cuda
