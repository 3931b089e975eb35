#pragma once

#include "buffer.hpp"
#include "flow.hpp"

namespace linksurvey::cuda {

/// Keeps the GPU's cores and its memory busy, with arithmetic whose result is verified.
class HeatFlow final : public Flow {
 public:
  /// This is far more than any GPU's cache holds.
  static constexpr std::size_t buffer_bytes = std::size_t{512} << 20U;

  /// Fills `device` with test data. They depend on the round's `serial`, so an earlier round's data do not
  /// pass.
  HeatFlow(Buffer& device, std::uint32_t serial, cudaStream_t stream);

  Shape shape() const override;
  void enqueue_unit() override;
  void verify() override;

 private:
  Buffer& device_;
  std::byte* data_;
  Pattern pattern_;
  cudaStream_t stream_;
};

}  // namespace linksurvey::cuda
