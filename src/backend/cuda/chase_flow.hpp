#pragma once

#include "buffer.hpp"
#include "flow.hpp"
#include "kernels.hpp"

namespace linksurvey::cuda {

/// Returns how many blocks lie between the one that reads in a launch and the one that reads in the next. A
/// long step spreads even a few launches over the chip, whose multiprocessors lie at different distances from
/// the link. The step shares no factor with their number, so it reaches them all.
unsigned step_between_multiprocessors(unsigned multiprocessors);

/// The `latency` test. One GPU thread follows a chain of pointers through host memory, so that each read
/// waits for the one before.
class ChaseFlow final : public Flow {
 public:
  /// Writes the chain into the last `bytes` of `host`. Each cache line points to the next, and the last to
  /// the first.
  ChaseFlow(Buffer& host, std::size_t bytes, int multiprocessors, cudaStream_t stream);

  Shape shape() const override;
  void enqueue_unit() override;
  /// Throws StepError(data_corrupt) unless the chase has ended at the entry that its number of reads leads
  /// to.
  void verify() override;

 private:
  DeviceMemory position_;
  Chain chain_{};
  unsigned multiprocessors_;
  unsigned step_;
  cudaStream_t stream_;
  std::uint64_t units_ = 0;
};

}  // namespace linksurvey::cuda
