#include "copy_flow.hpp"

#include <algorithm>

#include "kernels.hpp"
#include "linksurvey/model/test_spec.hpp"
#include "linksurvey/support/units.hpp"

namespace linksurvey::cuda {
namespace {

/// Recording an event after every short copy would slow the copies down, so short ones are timed in batches.
std::size_t batch_for(const CopyFlow::Spec& spec) {
  if (spec.direction == Direction::d2d) return 4;
  return std::clamp<std::size_t>(16 * mib / spec.copy_bytes, 1, 64);
}

}  // namespace

CopyFlow::CopyFlow(Buffer& from, Buffer& to, const Spec& spec)
    : spec_(spec),
      to_(to),
      source_(from.source(spec.span_bytes)),
      destination_(to.destination(spec.span_bytes)),
      rotation_(spec.span_bytes, spec.copy_bytes),
      copies_per_unit_(batch_for(spec)) {}

Flow::Shape CopyFlow::shape() const {
  // About 8 ms of copies are queued, so that the link stays busy if the feeding thread loses its core
  // briefly.
  const bool long_copies = spec_.direction != Direction::d2d && spec_.copy_bytes > 128 * mib;
  return {{spec_.direction}, spec_.copy_bytes * copies_per_unit_, long_copies ? 3U : 8U, spec_.stream};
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
  return {{Direction::h2d, Direction::d2h}, copy_bytes_ * kernel_duplex_repeats, 3, stream_};
}

void KernelDuplexFlow::enqueue_unit() {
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
